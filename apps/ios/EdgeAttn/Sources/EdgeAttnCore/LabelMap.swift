/// A class for each pixel of a photo.
public struct LabelMap: Sendable {
    public struct Area: Hashable, Sendable {
        public let label: String
        /// The label's place in the manifest's `labels`.
        public let index: Int
        public let share: Double
    }

    /// One channel, at the upright photo's size: each pixel's place in the manifest's `labels`.
    public let classes: Pixels
    /// The classes that occur, with their shares of the photo, largest first.
    public let areas: [Area]
    /// RGB in the classes' colours, at the model's size: stretch it over the photo, with no filter.
    public let colours: Pixels

    init(_ predicted: Pixels, labels: [String], photo: Extent) {
        classes = predicted.enlarged(to: photo)
        var counts = [Int](repeating: 0, count: 256)
        for index in classes.bytes { counts[Int(index)] += 1 }
        areas = zip(labels, counts.indices)
            .map { Area(label: $0, index: $1, share: Double(counts[$1]) / Double(photo.area)) }
            .filter { $0.share > 0 }
            .sorted { $0.share > $1.share }
        let palette = counts.indices.map(classColour).map { [$0.red, $0.green, $0.blue] }
        colours = Pixels(extent: predicted.extent, channels: 3, bytes: predicted.bytes.flatMap { palette[Int($0)] })
    }
}
