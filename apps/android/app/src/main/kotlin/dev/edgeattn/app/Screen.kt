package dev.edgeattn.app

import android.app.Activity
import android.content.Intent
import android.view.View
import android.view.ViewGroup.LayoutParams.MATCH_PARENT
import android.view.ViewGroup.LayoutParams.WRAP_CONTENT
import android.widget.Button
import android.widget.LinearLayout
import android.widget.TextView
import java.io.OutputStream
import java.util.concurrent.Executors

/** What the two screens share: a title, a status line, a row of buttons, and one background thread. */
abstract class Screen : Activity() {
    protected lateinit var heading: TextView
    protected lateinit var status: TextView
    private lateinit var buttons: LinearLayout
    private val worker = Executors.newSingleThreadExecutor()
    private var pending = 0

    protected fun layOut(content: View) {
        val margin = (12 * resources.displayMetrics.density).toInt()
        fun text(size: Float) = TextView(this).apply {
            textSize = size
            setPadding(margin, margin, margin, margin)
        }
        heading = text(16f)
        status = text(16f).apply { accessibilityLiveRegion = View.ACCESSIBILITY_LIVE_REGION_POLITE }
        buttons = LinearLayout(this)
        setContentView(
            LinearLayout(this).apply {
                orientation = LinearLayout.VERTICAL
                fitsSystemWindows = true
                addView(heading)
                addView(content, LinearLayout.LayoutParams(MATCH_PARENT, 0, 1f))
                addView(status)
                addView(buttons)
            },
        )
    }

    protected fun addButton(label: String, action: () -> Unit) = Button(this).apply {
        text = label
        isAllCaps = false
        setOnClickListener { action() }
        buttons.addView(this, LinearLayout.LayoutParams(0, WRAP_CONTENT, 1f))
    }

    /** Runs `work` off the UI thread, then shows its result or its error. */
    protected fun <T> inBackground(doing: String, work: () -> T, show: (T) -> Unit) {
        status.text = doing
        countPending(1)
        worker.execute {
            val result = runCatching(work)
            runOnUiThread {
                if (isDestroyed) return@runOnUiThread
                countPending(-1)
                result.fold(show) { status.text = it.message ?: it.toString() }
            }
        }
    }

    protected open fun onBusy(busy: Boolean) {
        for (index in 0 until buttons.childCount) buttons.getChildAt(index).isEnabled = !busy
    }

    private fun countPending(change: Int) {
        pending += change
        onBusy(pending > 0)
    }

    protected fun askWhereToSave(name: String, type: String) = startActivityForResult(
        Intent(Intent.ACTION_CREATE_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE).setType(type).putExtra(Intent.EXTRA_TITLE, name),
        SAVE,
    )

    protected abstract fun writeResult(stream: OutputStream)

    override fun onActivityResult(requestCode: Int, resultCode: Int, data: Intent?) {
        val uri = data?.data
        if (requestCode != SAVE || resultCode != RESULT_OK || uri == null) return
        inBackground("Saving…", { checkNotNull(contentResolver.openOutputStream(uri)).use(::writeResult) }) { status.text = "Saved." }
    }

    /** Called on the background thread, after its last work. */
    protected open fun release() {}

    override fun onDestroy() {
        worker.execute(::release)
        worker.shutdown()
        super.onDestroy()
    }

    private companion object {
        const val SAVE = 1
    }
}
