/// One size of a bundle's model, loaded, behind a checked call.
struct Session {
    let signature: Signature
    let runner: Runner
    let goldenInputs: [[Tensor]]
    private let goldenOutputs: [[Tensor]]
    private let limits: [Check]

    init(_ bundle: ModelBundle, _ variant: Variant, units: ComputeUnits, engine: Engine) async throws {
        let file = try bundle.coreMLFile(of: variant)
        signature = variant.signature
        goldenInputs = try variant.golden.map { try bundle.tensors($0.inputs, variant.signature.inputs) }
        goldenOutputs = try variant.golden.map { try bundle.tensors($0.outputs, variant.signature.outputs) }
        limits = units == .cpuOnly ? file.goldenChecks : file.goldenChecks.map(\.easedForAccelerator)
        runner = try await engine.open(
            bundle.locate(file.file), sha256: file.file.sha256, signature: variant.signature, units: units)
    }

    func run(_ inputs: [Tensor]) throws -> [Tensor] {
        try conforming(runner.run(conforming(inputs, signature.inputs, "inputs")), signature.outputs, "outputs")
    }

    private func conforming(_ tensors: [Tensor], _ specs: [TensorSpec], _ kind: String) throws -> [Tensor] {
        guard tensors.elementsEqual(specs, by: { $0.fits($1) }) else {
            let wanted = specs.map { "\($0.name): \($0.dtype) \($0.shape)" }.joined(separator: ", ")
            throw EdgeAttnError("the model's \(kind) must be \(wanted)")
        }
        return tensors
    }

    /// Replays the golden cases. Gives a clause for each missed limit, and the worst output's SNR.
    func verify() throws -> (failures: [String], snrDb: Double?) {
        let actual = try goldenInputs.map(run)
        let checks = compare(signature, inputs: goldenInputs, expected: goldenOutputs, actual: actual)
        let snrs = checks.filter { $0.metric == "snr_db" }.map(\.value)
        return (checks.compactMap { $0.failure(against: limits) }, snrs.min())
    }
}
