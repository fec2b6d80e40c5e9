package dev.edgeattn

import kotlin.math.abs

// Pillow's bilinear filter, to the bit. Android's own scaling does not antialias, so a model would
// see other pixels than it was verified on.

private const val FRACTION_BITS = 22

/** The source pixels, from `first` on, that make one resized pixel. */
internal class Taps(val first: Int, private val exact: List<Double>) {
    val weights = IntArray(exact.size) { (0.5 + exact[it] * (1 shl FRACTION_BITS)).toInt() }

    /** The pixels that count at all. */
    val reach get() = first + exact.indexOfFirst { it > 0 }..first + exact.indexOfLast { it > 0 }

    inline fun blend(colourAt: (Int) -> Int): Int {
        var red = 1 shl FRACTION_BITS - 1
        var green = red
        var blue = red
        for (tap in weights.indices) {
            val colour = colourAt(first + tap)
            red += weights[tap] * (colour shr 16 and 255)
            green += weights[tap] * (colour shr 8 and 255)
            blue += weights[tap] * (colour and 255)
        }
        return (level(red) shl 16) or (level(green) shl 8) or level(blue)
    }

    fun level(sum: Int) = minOf(255, sum shr FRACTION_BITS)
}

/** Along one axis of `length` pixels, of which `margin` at each end is cropped away. */
internal fun tapsAlong(length: Int, resized: Int, margin: Double = 0.0): List<Taps> {
    val start = margin.toFloat()
    val scale = ((length - margin).toFloat() - start).toDouble() / resized
    val radius = maxOf(1.0, scale)
    return List(resized) { index ->
        val centre = start + (index + 0.5) * scale
        val first = maxOf(0, (centre - radius + 0.5).toInt())
        val end = minOf(length, (centre + radius + 0.5).toInt())
        val weights = (first until end).map { maxOf(0.0, 1 - abs((it - centre + 0.5) * (1 / radius))) }
        val total = weights.sum()
        Taps(first, weights.map { it / total })
    }
}

internal fun Pixels.resized(to: Size, marginY: Double = 0.0, marginX: Double = 0.0): Pixels {
    val columns = tapsAlong(size.width, to.width, marginX)
    val rows = tapsAlong(size.height, to.height, marginY)
    fun across(source: IntArray) = IntArray(to.width) { x -> columns[x].blend { source[it] } }
    // Each pass rounds to 8 bits, so their order matters. This is Pillow's choice of it.
    if (size.height > to.height && size.height - to.height > 2 * (size.width - to.width)) {
        return Pixels(to) { y ->
            val taps = rows[y]
            val band = Array(taps.weights.size) { row(taps.first + it) }
            across(IntArray(size.width) { x -> taps.blend { band[it - taps.first][x] } })
        }
    }
    val top = rows.first().first
    val narrowed = Array(rows.last().run { first + weights.size } - top) { across(row(top + it)) }
    return Pixels(to) { y -> IntArray(to.width) { x -> rows[y].blend { narrowed[it - top][x] } } }
}

/** The largest centred box of that shape, shrunk by `fraction`, then resized. */
internal fun Pixels.centreCrop(to: Size, fraction: Double): Pixels {
    val scale = minOf(size.width.toDouble() / to.width, size.height.toDouble() / to.height) * fraction
    return resized(to, maxOf(0.0, size.height - to.height * scale) / 2, maxOf(0.0, size.width - to.width * scale) / 2)
}
