package dev.edgeattn

import android.graphics.Bitmap

class Segmenter(private val model: Model) {
    init {
        model.requireTask("segmentation")
    }

    fun segment(photo: Bitmap): LabelMap {
        val classes = model.runStretched(photo)[0].ints()
        classes.find { it !in model.manifest.labels.indices }?.let {
            throw EdgeAttnException("${model.manifest.name} gives the unknown class $it")
        }
        return LabelMap(classes, model.signatures[0].size, model.manifest.labels, photo.width, photo.height)
    }
}

/** A class, with its place in the manifest's labels and its share of the photo. */
data class Area(val label: String, val index: Int, val share: Double)

/** A class for each pixel of a photo. It is kept at the model's size, so a large photo costs no memory. */
class LabelMap internal constructor(
    private val classes: IntArray,
    private val stored: Size,
    private val labels: List<String>,
    val width: Int,
    val height: Int,
) {
    private val columns = underCentres(stored.width, width)
    private val rows = underCentres(stored.height, height)

    /** The pixel's place in the manifest's labels. */
    operator fun get(x: Int, y: Int): Int = classes[rows[y] * stored.width + columns[x]]

    /** The classes that occur, the largest first. It visits every pixel, so keep it off the main thread. */
    fun areas(): List<Area> {
        val counts = IntArray(labels.size)
        for (y in 0 until height) for (x in 0 until width) counts[this[x, y]]++
        return labels.mapIndexed { index, label -> Area(label, index, counts[index].toDouble() / width / height) }
            .filter { it.share > 0 }
            .sortedByDescending { it.share }
    }

    /** In the classes' colours, at the model's size: stretch it over the photo, with no filter. */
    fun picture(): Bitmap {
        val palette = IntArray(labels.size, ::classColour)
        return Bitmap.createBitmap(IntArray(classes.size) { palette[classes[it]] }, stored.width, stored.height, Bitmap.Config.ARGB_8888)
    }
}

private fun underCentres(given: Int, wanted: Int) = IntArray(wanted) { ((2L * it + 1) * given / (2L * wanted)).toInt() }
