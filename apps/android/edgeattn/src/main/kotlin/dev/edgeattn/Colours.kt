package dev.edgeattn

import android.graphics.Color
import kotlin.math.roundToInt

private const val GOLDEN_RATIO = 0.618034
private const val SATURATION = 0.75

/** The colour that `edgeattn run` draws a class in. Neighbouring classes get distant hues. */
fun classColour(index: Int): Int {
    // Color.HSVToColor works in single precision.
    val (red, green, blue) = listOf(5, 3, 1).map { offset ->
        val sector = (offset + 6 * (index * GOLDEN_RATIO % 1)) % 6
        (255 * (1 - SATURATION * minOf(sector, 4 - sector).coerceIn(0.0, 1.0))).roundToInt()
    }
    return Color.rgb(red, green, blue)
}
