package dev.edgeattn.app

import android.content.ActivityNotFoundException
import android.content.ContentValues
import android.content.Intent
import android.graphics.Bitmap
import android.net.Uri
import android.os.Bundle
import android.provider.MediaStore
import dev.edgeattn.Classifier
import dev.edgeattn.Detector
import dev.edgeattn.EdgeAttnException
import dev.edgeattn.Inpainter
import dev.edgeattn.Model
import dev.edgeattn.ModelBundle
import dev.edgeattn.Segmenter
import dev.edgeattn.readPhoto
import java.io.OutputStream

private const val PICK = 2
private const val TAKE = 3
private const val CAPTURE = "capture"

/** Classifies a photo, draws its boxes or label map, or erases what a finger paints on it, as the bundle's task says. */
class MainActivity : Screen() {
    private lateinit var view: PhotoView
    private var model: Model? = null
    private var capture: Uri? = null

    override fun onCreate(state: Bundle?) {
        super.onCreate(state)
        // The system may end this process while the camera is open.
        capture = state?.getString(CAPTURE)?.let(Uri::parse)
        view = PhotoView(this)
        layOut(view)
        addButton("Pick") { startActivityForResult(Intent(Intent.ACTION_GET_CONTENT).setType("image/*"), PICK) }
        addButton("Camera", ::takePhoto)
        addButton("Measure") { startActivity(Intent(this, BenchmarkActivity::class.java)) }
        inBackground("Loading the model…", { Model(ModelBundle.fromAssets(this)).also { model = it } }) { model ->
            val where = "${model.manifest.name}\n${model.engine.runtime(this)} on the ${model.processor}"
            heading.text = listOfNotNull(where, model.gpuRefusal).joinToString("\n")
            status.text = "Pick or take a photo."
            if (model.manifest.task == "inpainting") {
                addButton("Save") { if (view.photo != null) askWhereToSave("erased.png", "image/png") }
                view.onStroke = { photo, mask ->
                    inBackground("Erasing…", { Inpainter(model).erase(photo, mask()) }) { show(it, Findings("Erased. Paint more, or save.")) }
                }
            }
        }
    }

    private fun takePhoto() {
        val details = ContentValues().apply { put(MediaStore.Images.Media.MIME_TYPE, "image/jpeg") }
        capture = contentResolver.insert(MediaStore.Images.Media.EXTERNAL_CONTENT_URI, details)
        val request = Intent(MediaStore.ACTION_IMAGE_CAPTURE).putExtra(MediaStore.EXTRA_OUTPUT, capture)
        try {
            startActivityForResult(request.addFlags(Intent.FLAG_GRANT_WRITE_URI_PERMISSION), TAKE)
        } catch (_: ActivityNotFoundException) {
            discardCapture()
            status.text = "This device has no camera app."
        }
    }

    private fun discardCapture() = capture?.let { contentResolver.delete(it, null, null) }

    override fun onActivityResult(requestCode: Int, resultCode: Int, data: Intent?) {
        when (requestCode) {
            PICK -> if (resultCode == RESULT_OK) data?.data?.let(::open)
            TAKE -> if (resultCode == RESULT_OK) capture?.let(::open) else discardCapture()
            else -> super.onActivityResult(requestCode, resultCode, data)
        }
    }

    private fun open(uri: Uri) =
        inBackground("Reading the photo…", { readPhoto(this, uri).let { it to examine(it) } }) { (photo, findings) -> show(photo, findings) }

    private fun examine(photo: Bitmap): Findings {
        val model = model ?: throw EdgeAttnException("No model is loaded. `edgeattn app` writes this project with one.")
        return when (val task = model.manifest.task) {
            "classification" -> Findings(
                Classifier(model).classify(photo).take(5).joinToString("\n") { "%.1f%%  %s".format(100 * it.probability, it.label) },
            )
            "detection" -> findingsOf(Detector(model).detect(photo), resources.displayMetrics.density)
            "segmentation" -> findingsOf(Segmenter(model).segment(photo))
            "inpainting" -> Findings("Paint over what should go.")
            else -> throw EdgeAttnException("This app cannot show the task '$task', but Measure times any model.")
        }
    }

    private fun show(photo: Bitmap, findings: Findings) {
        view.photo = photo
        view.overlay = findings.overlay
        status.text = findings.text
    }

    override fun onBusy(busy: Boolean) {
        super.onBusy(busy)
        view.isEnabled = !busy
    }

    override fun writeResult(stream: OutputStream) =
        check(view.photo?.compress(Bitmap.CompressFormat.PNG, 100, stream) == true) { "The photo could not be saved." }

    override fun onSaveInstanceState(state: Bundle) {
        super.onSaveInstanceState(state)
        state.putString(CAPTURE, capture?.toString())
    }

    override fun release() {
        model?.close()
    }
}
