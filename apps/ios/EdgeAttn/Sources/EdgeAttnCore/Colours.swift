private let goldenRatio = 0.618034
private let saturation = 0.75

/// The colour that `edgeattn run` draws a class in. Neighbouring classes get distant hues.
public func classColour(_ index: Int) -> (red: UInt8, green: UInt8, blue: UInt8) {
    let hue = 6 * (Double(index) * goldenRatio).truncatingRemainder(dividingBy: 1)
    func level(_ offset: Double) -> UInt8 {
        let sector = (offset + hue).truncatingRemainder(dividingBy: 6)
        let dip: Double = max(0, min(sector, 4 - sector, 1))
        return UInt8((255 * (1 - saturation * dip)).rounded())
    }
    return (level(5), level(3), level(1))
}
