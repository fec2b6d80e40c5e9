/// What a finger painted. Points run from 0 to 1 across and down the upright photo.
public struct Stroke: Sendable {
    public var points: [SIMD2<Double>]
    /// The brush's diameter, as a fraction of the photo's width.
    public var width: Double

    public init(points: [SIMD2<Double>], width: Double) {
        self.points = points
        self.width = width
    }
}

extension Pixels {
    /// A mask that is 1 wherever a round brush passed over a pixel's centre.
    public init(painting strokes: [Stroke], extent: Extent) {
        self.init(extent: extent, channels: 1, bytes: [UInt8](repeating: 0, count: extent.area))
        let size = SIMD2(Double(extent.width), Double(extent.height))
        for stroke in strokes where stroke.width > 0 {
            let points = stroke.points.map { $0 * size }.filter { $0.sum().isFinite }
            for (from, to) in zip(points.prefix(1) + points, points) {
                paint(from: from, to: to, radius: stroke.width * size.x / 2)
            }
        }
    }

    private mutating func paint(from: SIMD2<Double>, to: SIMD2<Double>, radius: Double) {
        func span(_ axis: Int, _ length: Int) -> Range<Int> {
            let ends = [min(from[axis], to[axis]) - radius, max(from[axis], to[axis]) + radius + 1]
            let inside = ends.map { Int(min(max(0, $0), Double(length))) }
            return inside[0]..<inside[1]
        }
        let along = to - from
        let squaredLength = max((along * along).sum(), .leastNormalMagnitude)
        let columns = span(0, extent.width)
        for y in span(1, extent.height) {
            for x in columns {
                let offset = SIMD2(Double(x) + 0.5, Double(y) + 0.5) - from
                let away = offset - along * min(1, max(0, (offset * along).sum() / squaredLength))
                if (away * away).sum() <= radius * radius { bytes[y * extent.width + x] = 1 }
            }
        }
    }
}
