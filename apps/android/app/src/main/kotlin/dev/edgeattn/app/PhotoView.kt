package dev.edgeattn.app

import android.content.Context
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Matrix
import android.graphics.Paint
import android.graphics.Path
import android.graphics.RectF
import android.view.MotionEvent
import android.view.View
import dev.edgeattn.Mask

private const val BRUSH_DP = 36

// A canvas refuses to draw the largest photos.
private const val MAX_PREVIEW_SIDE = 2048f

/** Shows a photo, and takes a finger's strokes in the photo's own pixels. */
class PhotoView(context: Context) : View(context) {
    /** Called when the finger lifts. The mask is slow to make, so it comes as a function. */
    var onStroke: ((photo: Bitmap, mask: () -> Mask) -> Unit)? = null

    var photo: Bitmap? = null
        set(value) {
            field = value
            preview = value?.let(::shrunk)
            stroke.reset()
            invalidate()
        }

    var overlay: Overlay? = null
        set(value) {
            field = value
            invalidate()
        }

    private var preview: Bitmap? = null
    private val stroke = Path()
    private val bounds = RectF()
    private val smooth = Paint(Paint.FILTER_BITMAP_FLAG)
    private val brush = Paint().apply {
        color = 0xB0FF3050.toInt()
        style = Paint.Style.STROKE
        strokeCap = Paint.Cap.ROUND
        strokeJoin = Paint.Join.ROUND
    }

    init {
        contentDescription = "Photo"
    }

    private fun photoToView(photo: Bitmap) = Matrix().apply {
        bounds.set(0f, 0f, photo.width.toFloat(), photo.height.toFloat())
        setRectToRect(bounds, RectF(0f, 0f, width.toFloat(), height.toFloat()), Matrix.ScaleToFit.CENTER)
    }

    override fun onDraw(canvas: Canvas) {
        val photoToView = photoToView(photo ?: return)
        val preview = preview ?: return
        canvas.clipRect(RectF(bounds).also { photoToView.mapRect(it) })
        canvas.save()
        canvas.concat(photoToView)
        canvas.drawBitmap(preview, null, bounds, smooth)
        canvas.drawPath(stroke, brush)
        canvas.restore()
        overlay?.invoke(canvas, photoToView)
    }

    override fun onTouchEvent(event: MotionEvent): Boolean {
        val photo = photo
        val onStroke = onStroke
        if (photo == null || onStroke == null || !isEnabled) return false
        val viewToPhoto = Matrix().also(photoToView(photo)::invert)
        val (x, y) = floatArrayOf(event.x, event.y).also(viewToPhoto::mapPoints)
        if (event.actionMasked == MotionEvent.ACTION_DOWN) {
            brush.strokeWidth = viewToPhoto.mapRadius(BRUSH_DP * resources.displayMetrics.density)
            stroke.reset()
            stroke.moveTo(x, y)
        }
        if (stroke.isEmpty) return false
        stroke.lineTo(x, y)
        when (event.actionMasked) {
            MotionEvent.ACTION_UP -> onStroke(photo, maskOf(photo, Path(stroke), Paint(brush)))
            // A second finger would draw a line across to itself when the first lifts.
            MotionEvent.ACTION_CANCEL, MotionEvent.ACTION_POINTER_DOWN -> stroke.reset()
        }
        invalidate()
        return true
    }
}

private fun maskOf(photo: Bitmap, stroke: Path, brush: Paint) = {
    val strokes = Bitmap.createBitmap(photo.width, photo.height, Bitmap.Config.ALPHA_8)
    Canvas(strokes).drawPath(stroke, brush.apply { alpha = 255 })
    Mask.painted(strokes)
}

private fun shrunk(photo: Bitmap): Bitmap {
    val scale = minOf(1f, MAX_PREVIEW_SIDE / maxOf(photo.width, photo.height))
    val (width, height) = listOf(photo.width, photo.height).map { maxOf(1, (it * scale).toInt()) }
    return Bitmap.createScaledBitmap(photo, width, height, true)
}
