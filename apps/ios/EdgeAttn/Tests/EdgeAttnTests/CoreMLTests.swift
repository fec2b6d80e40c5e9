import EdgeAttn
import Foundation
import XCTest

/// Runs real bundles on Core ML. tests/apps/test_ios.py provides them, and checks what is written.
final class CoreMLTests: XCTestCase {
    private func fixture(_ name: String) throws -> URL {
        guard let path = ProcessInfo.processInfo.environment["EDGEATTN_FIXTURES"] else {
            throw XCTSkip("EDGEATTN_FIXTURES is not set")
        }
        return URL(fileURLWithPath: path).appendingPathComponent(name)
    }

    private func photo() async throws -> Photo {
        try await Photo(data: Data(contentsOf: fixture("photo.png")))
    }

    func testClassify() async throws {
        let model = try await EdgeModel.load(fixture("classifier"), units: .cpuOnly)
        XCTAssertEqual(model.verified, true, "\(model.notes)")
        let found = try await model.classify(photo())
        let scores = Dictionary(uniqueKeysWithValues: found.map { ($0.label, $0.score) })
        try JSONEncoder().encode(scores).write(to: fixture("scores.json"))
    }

    func testDetect() async throws {
        let model = try await EdgeModel.load(fixture("detector"), units: .cpuOnly)
        XCTAssertEqual(model.verified, true, "\(model.notes)")
        let rows: [[Double]] = try await model.detect(photo())
            .map { [Double($0.index), Double($0.score), $0.box.left, $0.box.top, $0.box.right, $0.box.bottom] }
        try JSONEncoder().encode(rows).write(to: fixture("detections.json"))
    }

    func testSegment() async throws {
        let model = try await EdgeModel.load(fixture("segmenter"), units: .cpuOnly)
        XCTAssertEqual(model.verified, true, "\(model.notes)")
        let map = try await model.segment(photo())
        try Data(map.classes.bytes).write(to: fixture("labels.bin"))
    }

    func testErase() async throws {
        let model = try await EdgeModel.load(fixture("inpainter"), units: .cpuOnly)
        XCTAssertEqual(model.verified, true, "\(model.notes)")
        let original = try await photo()
        let hole = [UInt8](try Data(contentsOf: fixture("hole.bin")))
        let erased = try await model.erase(original, mask: Pixels(extent: original.rgb.extent, channels: 1, bytes: hole))
        try await erased.pngData().write(to: fixture("erased.png"))
    }

    func testBenchmark() async throws {
        var rows: [Row] = []
        for try await row in try Benchmark().rows(fixture("classifier")) { rows.append(row) }
        XCTAssertEqual(rows.first?.verified, true)
        try Row.json(rows).write(to: fixture("coreml-rows.json"))
    }
}
