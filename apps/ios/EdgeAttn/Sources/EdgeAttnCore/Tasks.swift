// What each task does before and after the model.

public struct Classification: Hashable, Sendable {
    public let label: String
    public let score: Float
}

extension EdgeModel {
    /// The size of each variant's image, once the model is known to be for `task`.
    private func sizes(for task: String) throws -> [Extent] {
        let sizes = manifest.variants.compactMap { $0.signature.inputs.first?.extent }
        guard manifest.model.task == task, sizes.count == manifest.variants.count else {
            let actual = manifest.model.task ?? "raw tensors, through run"
            throw EdgeAttnError("\(manifest.model.name) is not for \(task), but for \(actual)")
        }
        return sizes
    }

    /// Every label with its probability, likeliest first.
    public func classify(_ rgb: Pixels) throws -> [Classification] {
        let crop = rgb.centreCrop(to: try sizes(for: "classification")[0], fraction: manifest.model.cropFraction)
        guard case .floats(let scores)? = try run([.bytes(crop.bytes)]).first else {
            throw EdgeAttnError("\(manifest.model.name) gives no scores")
        }
        return zip(manifest.model.labels, scores)
            .map { Classification(label: $0, score: $1) }
            .sorted { $0.score > $1.score }
    }

    /// The picture with the mask's non-zero pixels filled in, and all others untouched.
    public func erase(_ rgb: Pixels, mask: Pixels) throws -> Pixels {
        let sizes = try sizes(for: "inpainting")
        guard rgb.channels == 3, mask.channels == 1, mask.extent == rgb.extent else {
            throw EdgeAttnError("the photo must be RGB, and the mask one channel of the same size")
        }
        return try inpaint(rgb, hole: mask, sizes: sizes) { pixels, hole, variant in
            let outputs = try run([.bytes(pixels.bytes), .bytes(hole.bytes)], variant: variant)
            guard case .bytes(let filled)? = outputs.first, filled.count == pixels.bytes.count else {
                throw EdgeAttnError("\(manifest.model.name) gives no picture")
            }
            return filled
        }
    }
}
