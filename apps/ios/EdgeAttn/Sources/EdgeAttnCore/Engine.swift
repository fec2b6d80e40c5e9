import Foundation

/// The processors that Core ML may use. It always keeps the CPU for what the others cannot run.
public enum ComputeUnits: String, CaseIterable, Sendable {
    case cpuOnly = "cpu_only"
    case cpuAndGPU = "cpu_and_gpu"
    case cpuAndNeuralEngine = "cpu_and_ne"
    case all

    public var title: String {
        switch self {
        case .cpuOnly: return "CPU"
        case .cpuAndGPU: return "GPU"
        case .cpuAndNeuralEngine: return "Neural Engine"
        case .all: return "All"
        }
    }
}

/// One loaded model file.
public protocol Runner {
    var loadMs: Double { get }
    func run(_ inputs: [Tensor]) throws -> [Tensor]
    /// A call that only predicts, for timing: the inputs are converted beforehand.
    func prediction(_ inputs: [Tensor]) throws -> () throws -> Void
    /// The share of the work that is planned for the CPU, if the system tells.
    func cpuShare() async -> Double?
}

/// Everything that needs Apple's frameworks. `CoreMLEngine` is the one for apps.
public protocol Engine: Sendable {
    var facts: DeviceFacts { get }
    var thermalState: String? { get }
    func open(_ package: URL, sha256: String, signature: Signature, units: ComputeUnits) async throws -> Runner
}

public struct DeviceFacts: Sendable {
    let kind: String
    let name: String?
    let chip: String?
    let os: String?
    let runtime: String

    /// `kind` is a row's `device`: "ios", or "host" on a Mac.
    public init(kind: String, name: String?, chip: String?, os: String?, runtime: String) {
        (self.kind, self.name, self.chip, self.os, self.runtime) = (kind, name, chip, os, runtime)
    }
}
