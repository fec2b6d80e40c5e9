// Bytes are copied in and out as they are. Drawing them would match colours, and change values.
import CoreVideo
import EdgeAttnCore
import Foundation

private func withRows(
    of buffer: CVPixelBuffer, _ flags: CVPixelBufferLockFlags,
    _ body: (Int, UnsafeMutablePointer<UInt8>) -> Void
) throws {
    CVPixelBufferLockBaseAddress(buffer, flags)
    defer { CVPixelBufferUnlockBaseAddress(buffer, flags) }
    guard let base = CVPixelBufferGetBaseAddress(buffer)?.assumingMemoryBound(to: UInt8.self) else {
        throw EdgeAttnError("cannot reach an image's pixels")
    }
    for y in 0..<CVPixelBufferGetHeight(buffer) { body(y, base + y * CVPixelBufferGetBytesPerRow(buffer)) }
}

extension Pixels {
    /// BGRA, or one component for a mask.
    func pixelBuffer() throws -> CVPixelBuffer {
        let format = channels == 1 ? kCVPixelFormatType_OneComponent8 : kCVPixelFormatType_32BGRA
        // The GPU and the Neural Engine read an IOSurface without a copy.
        let attributes = [kCVPixelBufferIOSurfacePropertiesKey as String: [String: Any]()]
        var created: CVPixelBuffer?
        CVPixelBufferCreate(nil, extent.width, extent.height, format, attributes as CFDictionary, &created)
        guard let buffer = created else { throw EdgeAttnError("cannot create an image for the model") }
        try withRows(of: buffer, []) { y, row in
            for x in 0..<extent.width {
                let from = (y * extent.width + x) * channels
                if channels == 1 {
                    row[x] = bytes[from]
                } else {
                    for channel in 0..<3 { row[4 * x + 2 - channel] = bytes[from + channel] }
                    row[4 * x + 3] = 255
                }
            }
        }
        return buffer
    }

    init(rgbOf buffer: CVPixelBuffer) throws {
        let orders = [kCVPixelFormatType_32BGRA: [2, 1, 0], kCVPixelFormatType_32ARGB: [1, 2, 3]]
        guard let order = orders[CVPixelBufferGetPixelFormatType(buffer)] else {
            throw EdgeAttnError("the model gave an image that is neither BGRA nor ARGB")
        }
        let size = Extent(width: CVPixelBufferGetWidth(buffer), height: CVPixelBufferGetHeight(buffer))
        var rgb: [UInt8] = []
        rgb.reserveCapacity(3 * size.width * size.height)
        try withRows(of: buffer, .readOnly) { _, row in
            for x in 0..<size.width {
                for offset in order { rgb.append(row[4 * x + offset]) }
            }
        }
        self.init(extent: size, channels: 3, bytes: rgb)
    }
}
