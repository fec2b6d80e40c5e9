import Foundation

/// A tensor's values, in row-major order. Its shape is in the signature.
public enum Tensor: Equatable, Sendable {
    /// uint8
    case bytes([UInt8])
    /// float32 and float16
    case floats([Float])
    /// Signed integers and bool
    case integers([Int])

    public var count: Int {
        switch self {
        case .bytes(let values): return values.count
        case .floats(let values): return values.count
        case .integers(let values): return values.count
        }
    }

    public var doubles: [Double] {
        switch self {
        case .bytes(let values): return values.map { Double($0) }
        case .floats(let values): return values.map { Double($0) }
        case .integers(let values): return values.map { Double($0) }
        }
    }

    /// From what a runtime gave for an output of this type. Integers saturate, and NaN is 0.
    public init(_ values: [Double], as dtype: TensorSpec.Dtype) {
        let whole = { (value: Double) in value.isNaN ? 0 : Int(min(max(value, -1e18), 1e18)) }
        switch dtype {
        case .float32, .float16: self = .floats(values.map { Float($0) })
        case .uint8: self = .bytes(values.map { UInt8(clamping: whole($0)) })
        case .int8, .int16, .int32, .int64, .bool: self = .integers(values.map(whole))
        }
    }

    /// From a golden file. Apple's processors are little-endian, as those files are.
    init(raw data: Data, as dtype: TensorSpec.Dtype) {
        func values<Value: Numeric>(_: Value.Type) -> [Value] {
            var values = [Value](repeating: 0, count: data.count / MemoryLayout<Value>.size)
            values.withUnsafeMutableBytes { $0.copyBytes(from: data.prefix($0.count)) }
            return values
        }
        switch dtype {
        case .uint8: self = .bytes([UInt8](data))
        case .float32: self = .floats(values(Float.self))
        case .float16: self = .floats(values(UInt16.self).map(widened))
        case .int8, .bool: self = .integers(values(Int8.self).map { Int($0) })
        case .int16: self = .integers(values(Int16.self).map { Int($0) })
        case .int32: self = .integers(values(Int32.self).map { Int($0) })
        case .int64: self = .integers(values(Int64.self).map { Int($0) })
        }
    }

    func fits(_ spec: TensorSpec) -> Bool {
        switch (self, Tensor([], as: spec.dtype)) {
        case (.bytes, .bytes), (.floats, .floats), (.integers, .integers): return count == spec.count
        default: return false
        }
    }
}

/// Intel Macs have no `Float16`.
private func widened(_ half: UInt16) -> Float {
    let magnitude = UInt32(half & 0x7FFF) << 13
    let special = half & 0x7C00 == 0x7C00
    let value =
        special ? Float(bitPattern: magnitude | 0x7F80_0000) : Float(bitPattern: magnitude) * 0x1p112
    return half & 0x8000 == 0 ? value : -value
}
