// Filling holes in a photo of any size with a model of fixed size.

/// The model sees at least this many times the hole's extent, to have something to continue.
private let context = 2
/// Holes count as separate only one part in this many of the photo apart, which bounds the runs.
private let gapsPerPhoto = 32

/// The stretches of marked positions that steps of more than `gap` separate.
private func bands(_ marks: [Bool], offset: Int, gap: Int) -> [Range<Int>] {
    var found: [Range<Int>] = []
    for (position, marked) in zip(offset..., marks) where marked {
        if let last = found.last, position - (last.upperBound - 1) <= gap {
            found[found.count - 1] = last.lowerBound..<position + 1
        } else {
            found.append(position..<position + 1)
        }
    }
    return found
}

/// Tight boxes around the separate parts of the hole.
private func split(_ hole: Pixels, in area: Box, gap: Int) -> [Box] {
    var usedRows = [Bool](repeating: false, count: area.extent.height)
    var usedColumns = [Bool](repeating: false, count: area.extent.width)
    for y in area.top..<area.bottom {
        for x in area.left..<area.right where hole.bytes[y * hole.extent.width + x] != 0 {
            usedRows[y - area.top] = true
            usedColumns[x - area.left] = true
        }
    }
    let rows = bands(usedRows, offset: area.top, gap: gap)
    let columns = bands(usedColumns, offset: area.left, gap: rows.count > 1 ? .max : gap)
    let boxes = rows.flatMap { row in
        columns.map { Box(left: $0.lowerBound, top: row.lowerBound, right: $0.upperBound, bottom: row.upperBound) }
    }
    return boxes.count > 1 ? boxes.flatMap { split(hole, in: $0, gap: gap) } : boxes
}

/// Halves go to the even neighbour, as in Python.
private func whole(_ value: Double) -> Int { Int(value.rounded(.toNearestOrEven)) }

/// The crop around a hole, the index of the model size for it, and photo pixels per model pixel.
func planCrop(hole: Box, photo: Extent, sizes: [Extent]) -> (crop: Box, size: Int, scale: Double) {
    let scales = sizes.map { size -> Double in
        let needed = [\Extent.width, \Extent.height].map { side -> Double in
            Double(min(context * hole.extent[keyPath: side], photo[keyPath: side])) / Double(size[keyPath: side])
        }
        return max(1, needed[0], needed[1])
    }
    let best = sizes.indices.min { (scales[$0], sizes[$0].area) < (scales[$1], sizes[$1].area) } ?? 0
    let width = min(photo.width, whole(Double(sizes[best].width) * scales[best]))
    let height = min(photo.height, whole(Double(sizes[best].height) * scales[best]))
    let left = min(max(0, (hole.left + hole.right - width) / 2), photo.width - width)
    let top = min(max(0, (hole.top + hole.bottom - height) / 2), photo.height - height)
    return (Box(left: left, top: top, right: left + width, bottom: top + height), best, scales[best])
}

/// The photo with its holes filled. Every other pixel is kept bit for bit.
/// `fill` takes RGB, a hole and their size's index in `sizes`, and gives RGB bytes.
func inpaint(
    _ photo: Pixels, hole: Pixels, sizes: [Extent], fill: (Pixels, Pixels, Int) throws -> [UInt8]
) rethrows -> Pixels {
    var (result, remaining) = (photo, hole)
    let smallest = sizes.flatMap { [$0.width, $0.height] }.min() ?? 0
    let gap = max(smallest / 2, max(photo.extent.width, photo.extent.height) / gapsPerPhoto)
    for part in split(hole, in: Box(photo.extent), gap: gap) {
        let (crop, index, scale) = planCrop(hole: part, photo: photo.extent, sizes: sizes)
        let shrunk = Extent(
            width: max(1, whole(Double(crop.extent.width) / scale)),
            height: max(1, whole(Double(crop.extent.height) / scale)))
        let known = result.cut(crop).resized(to: shrunk).padded(to: sizes[index])
        let unknown = remaining.cut(crop).resized(to: shrunk, asHole: true).padded(to: sizes[index])
        let filled = Pixels(extent: sizes[index], channels: 3, bytes: try fill(known, unknown, index))
        let patch = filled.cut(Box(shrunk)).resized(to: crop.extent)
        for y in part.top..<part.bottom {
            for x in part.left..<part.right where hole.bytes[y * photo.extent.width + x] != 0 {
                let to = y * photo.extent.width + x
                let from = (y - crop.top) * crop.extent.width + x - crop.left
                for channel in 0..<3 { result.bytes[3 * to + channel] = patch.bytes[3 * from + channel] }
                remaining.bytes[to] = 0
            }
        }
    }
    return result
}
