import Foundation
import XCTest

@testable import EdgeAttnCore

/// In Core ML's place: answers each golden input with its golden output, times a gain.
private struct Lookup: Engine {
    struct Loaded: Runner {
        let loadMs = 1.0
        let cases: [(inputs: [Tensor], scores: [Double])]

        func run(_ inputs: [Tensor]) throws -> [Tensor] {
            XCTAssertFalse(Thread.isMainThread)
            return [Tensor((cases.first { $0.inputs == inputs } ?? cases[0]).scores, as: .float32)]
        }
        func prediction(_ inputs: [Tensor]) throws -> () throws -> Void { { Thread.sleep(forTimeInterval: 0.001) } }
        func cpuShare() async -> Double? { 0.1 }
    }

    let bundle: ModelBundle
    /// Units without a gain fail to load.
    let gains: [ComputeUnits: Double]
    let facts = DeviceFacts(kind: "ios", name: "\"a\" <b>", chip: nil, os: nil, runtime: "lookup")
    let thermalState: String? = "nominal"

    func open(_ package: URL, sha256: String, signature: Signature, units: ComputeUnits) async throws -> Runner {
        guard let gain = gains[units] else { throw EdgeAttnError("no such units") }
        return Loaded(
            cases: try bundle.manifest.variants[0].golden.map {
                let scores = try bundle.tensors($0.outputs, signature.outputs)[0].doubles
                return (try bundle.tensors($0.inputs, signature.inputs), scores.map { $0 * gain })
            })
    }
}

/// Reads a real fp32 classifier's bundle, which tests/apps/test_ios.py provides.
final class ModelTests: XCTestCase {
    private func engine(_ gains: [ComputeUnits: Double]) throws -> Lookup {
        guard let path = ProcessInfo.processInfo.environment["EDGEATTN_FIXTURES"] else {
            throw XCTSkip("EDGEATTN_FIXTURES is not set")
        }
        return Lookup(bundle: try ModelBundle(URL(fileURLWithPath: "\(path)/classifier")), gains: gains)
    }

    @MainActor func testOnlyUnitsThatPassTheGoldenCheckAreUsed() async throws {
        let engine = try engine([.cpuOnly: 1, .cpuAndGPU: 1.001, .all: 2])
        let outcomes: [(ComputeUnits, ComputeUnits, String?)] = [
            (.cpuAndGPU, .cpuAndGPU, nil), (.all, .cpuOnly, "golden check fails"),
            (.cpuAndNeuralEngine, .cpuOnly, "no such units"),
        ]
        for (wanted, used, reason) in outcomes {
            let model = try await EdgeModel(engine.bundle, units: wanted, engine: engine)
            XCTAssertEqual(model.units, used)
            XCTAssertEqual(model.verified, true)
            XCTAssertEqual(model.notes.map { $0.contains(reason ?? "") }, reason == nil ? [] : [true])
        }
    }

    func testTheCpuIsHeldToTheRecordedLimits() async throws {
        let engine = try engine([.cpuOnly: 1.001])
        let model = try await EdgeModel(engine.bundle, units: .cpuOnly, engine: engine)
        XCTAssertEqual(model.verified, false)
    }

    func testClassifiesAndRefusesAnotherTask() async throws {
        let engine = try engine([.cpuOnly: 1])
        let model = try await EdgeModel(engine.bundle, units: .cpuOnly, engine: engine)
        let pixel = Pixels(extent: Extent(width: 1, height: 1), channels: 3, bytes: [1, 2, 3])
        let found = try await model.classify(pixel)
        XCTAssertEqual(found.map(\.label).sorted(), model.manifest.model.labels.sorted())
        XCTAssertEqual(found.map(\.score), found.map(\.score).sorted(by: >))
        do {
            _ = try await model.erase(pixel, mask: pixel)
            XCTFail("a classifier erased")
        } catch {
            XCTAssertTrue(error.localizedDescription.hasSuffix("is not for inpainting, but for classification"))
        }
    }

    /// Python checks the rows that this writes.
    func testBenchmark() async throws {
        let engine = try engine([.cpuOnly: 1, .cpuAndGPU: 1.001, .all: 2])
        var benchmark = Benchmark()
        benchmark.sustainSeconds = 0.2
        var rows: [Row] = []
        for try await row in benchmark.rows(engine.bundle, engine: engine) { rows.append(row) }
        XCTAssertEqual(rows.map(\.verified), [true, true, nil, false])
        try Row.json(rows).write(to: engine.bundle.folder.appendingPathComponent("../lookup-rows.json"))
    }
}
