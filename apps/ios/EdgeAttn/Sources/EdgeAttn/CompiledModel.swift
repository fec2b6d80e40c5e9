import CoreML
import CryptoKit
import EdgeAttnCore
import Foundation

/// A package, compiled once. It stays at one path, by which Core ML finds its own cached work.
func compiledModel(_ package: URL, sha256: String) async throws -> URL {
    let files = FileManager.default
    let caches = try files.url(for: .cachesDirectory, in: .userDomainMask, appropriateFor: nil, create: true)
    let folder = caches.appendingPathComponent("edgeattn")
    let kept = folder.appendingPathComponent("\(sha256.filter(\.isHexDigit)).mlmodelc")
    if files.fileExists(atPath: kept.path) { return kept }

    guard try digest(package) == sha256 else {
        throw EdgeAttnError("\(package.lastPathComponent): changed since it was exported; export it again")
    }
    let compiled = try await MLModel.compileModel(at: package)
    defer { try? files.removeItem(at: compiled) }
    try files.createDirectory(at: folder, withIntermediateDirectories: true)
    do {
        try files.moveItem(at: compiled, to: kept)
    } catch where files.fileExists(atPath: kept.path) {
        // Another task has compiled the same package meanwhile.
    }
    return kept
}

/// As in the manifest: over the contents of the folder's files, sorted by path.
private func digest(_ folder: URL) throws -> String {
    let paths = try FileManager.default.subpathsOfDirectory(atPath: folder.path)
        .map { $0.components(separatedBy: "/") }
        .sorted { $0.lexicographicallyPrecedes($1) }
    var hash = SHA256()
    for path in paths where path.last?.hasPrefix(".") == false {
        let file = folder.appendingPathComponent(path.joined(separator: "/"))
        if try file.resourceValues(forKeys: [.isRegularFileKey]).isRegularFile == true {
            hash.update(data: try Data(contentsOf: file, options: .mappedIfSafe))
        }
    }
    return hash.finalize().map { String(format: "%02x", $0) }.joined()
}
