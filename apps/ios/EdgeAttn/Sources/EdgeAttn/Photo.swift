import CoreGraphics
import EdgeAttnCore
import Foundation
import ImageIO

private let maxPixels = 65_000_000

/// Upright RGB, and what has to survive an edit. Its `async` calls run off the main thread.
public struct Photo: @unchecked Sendable {
    public internal(set) var rgb: Pixels
    private let alpha: Pixels?
    private let colorSpace: CGColorSpace

    /// From the content of a JPEG, HEIC, PNG or other picture file.
    public init(data: Data) async throws {
        guard let source = CGImageSourceCreateWithData(data as CFData, nil),
            let image = CGImageSourceCreateImageAtIndex(source, 0, nil)
        else { throw EdgeAttnError("not a picture in a format that can be read") }
        let properties = CGImageSourceCopyPropertiesAtIndex(source, 0, nil) as? [String: Any]
        let stored = properties?[kCGImagePropertyOrientation as String] as? UInt32
        try await self.init(image, orientation: stored.flatMap(CGImagePropertyOrientation.init(rawValue:)) ?? .up)
    }

    public init(_ image: CGImage, orientation: CGImagePropertyOrientation = .up) async throws {
        let (width, height) = (image.width, image.height)
        guard width * height <= maxPixels else {
            throw EdgeAttnError("the picture is over the limit of \(maxPixels / 1_000_000) megapixels")
        }
        func canvas(_ space: CGColorSpace?) -> CGContext? {
            guard let space, space.model == .rgb else { return nil }
            return CGContext(
                data: nil, width: width, height: height, bitsPerComponent: 8, bytesPerRow: 4 * width,
                space: space, bitmapInfo: CGImageAlphaInfo.premultipliedLast.rawValue)
        }
        // Drawn in its own colour space, a picture keeps its stored values. Others become sRGB.
        guard let context = canvas(image.colorSpace) ?? canvas(CGColorSpace(name: CGColorSpace.sRGB)),
            let space = context.colorSpace,
            let rgba = context.data?.assumingMemoryBound(to: UInt8.self)
        else { throw EdgeAttnError("there is no room for the picture's pixels") }
        context.setBlendMode(.copy)
        context.draw(image, in: CGRect(x: 0, y: 0, width: width, height: height))

        var colours = [UInt8](repeating: 0, count: 3 * width * height)
        var opacities = [UInt8](repeating: 0, count: width * height)
        withExtendedLifetime(context) {
            for pixel in opacities.indices {
                let opacity = Int(rgba[4 * pixel + 3])
                opacities[pixel] = UInt8(opacity)
                for channel in 0..<3 where opacity > 0 {
                    let scaled = 255 * Int(rgba[4 * pixel + channel]) + opacity / 2
                    colours[3 * pixel + channel] = UInt8(clamping: scaled / opacity)
                }
            }
        }
        let (extent, turn) = (Extent(width: width, height: height), Int(orientation.rawValue))
        let opaque = opacities.allSatisfy { $0 == 255 }
        rgb = Pixels(extent: extent, channels: 3, bytes: colours).upright(orientation: turn)
        alpha = opaque ? nil : Pixels(extent: extent, channels: 1, bytes: opacities).upright(orientation: turn)
        colorSpace = space
    }

    /// The map in its classes' colours, at the model's size.
    public init(_ map: LabelMap) {
        rgb = map.colours
        alpha = nil
        colorSpace = CGColorSpaceCreateDeviceRGB()
    }

    /// Upright, in the colour space that the photo came in.
    public func cgImage() async throws -> CGImage {
        let (width, height) = (rgb.extent.width, rgb.extent.height)
        var rgba = [UInt8](repeating: 255, count: 4 * width * height)
        for pixel in 0..<width * height {
            for channel in 0..<3 { rgba[4 * pixel + channel] = rgb.bytes[3 * pixel + channel] }
            if let alpha { rgba[4 * pixel + 3] = alpha.bytes[pixel] }
        }
        let layout: CGImageAlphaInfo = alpha == nil ? .noneSkipLast : .last
        guard let provider = CGDataProvider(data: Data(rgba) as CFData),
            let image = CGImage(
                width: width, height: height, bitsPerComponent: 8, bitsPerPixel: 32, bytesPerRow: 4 * width,
                space: colorSpace, bitmapInfo: CGBitmapInfo(rawValue: layout.rawValue), provider: provider,
                decode: nil, shouldInterpolate: true, intent: .defaultIntent)
        else { throw EdgeAttnError("cannot create an image") }
        return image
    }

    /// Lossless, with the photo's colour profile.
    public func pngData() async throws -> Data {
        let (data, image) = (NSMutableData(), try await cgImage())
        let failure = EdgeAttnError("cannot write a PNG")
        guard let file = CGImageDestinationCreateWithData(data as CFMutableData, "public.png" as CFString, 1, nil)
        else { throw failure }
        CGImageDestinationAddImage(file, image, nil)
        guard CGImageDestinationFinalize(file) else { throw failure }
        return data as Data
    }
}

#if canImport(UIKit)
    import UIKit

    extension Photo {
        public init(_ image: UIImage) async throws {
            guard let pixels = image.cgImage else { throw EdgeAttnError("the image has no bitmap") }
            // The two types name their cases alike, and number them differently.
            let orientations: [UIImage.Orientation: CGImagePropertyOrientation] = [
                .upMirrored: .upMirrored, .down: .down, .downMirrored: .downMirrored, .left: .left,
                .leftMirrored: .leftMirrored, .right: .right, .rightMirrored: .rightMirrored,
            ]
            try await self.init(pixels, orientation: orientations[image.imageOrientation] ?? .up)
        }
    }
#endif
