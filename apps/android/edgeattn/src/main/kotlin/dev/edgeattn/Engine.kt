package dev.edgeattn

import android.content.Context
import android.content.pm.PackageManager
import java.io.File
import java.util.ServiceLoader

enum class Processor { CPU, GPU }

/** A vendor's runtime. Each lives in a module of its own, so an app links only those that it names. */
interface Engine {
    /** Whose files it runs, as the manifest spells it. */
    val target: String

    /** The processors that it can use, each with its back end's name in result rows. */
    val backends: Map<Processor, String>

    /** Name and version. For a runtime that cannot tell, its module's build puts them in the manifest. */
    fun runtime(context: Context): String = context.packageManager
        .getApplicationInfo(context.packageName, PackageManager.GET_META_DATA)
        .metaData?.getString("dev.edgeattn.$target") ?: target

    /** Throws unless the model runs on the processor asked for: there is no silent fallback. */
    fun load(path: File, signature: Signature, processor: Processor, threads: Int): Runner

    interface Runner : AutoCloseable {
        /** Returns once the outputs are computed and copied out. */
        fun run(inputs: List<Tensor>): List<Tensor>
    }

    companion object {
        /** Those in this app, the ones with a GPU back end first. */
        fun linked(): List<Engine> = ServiceLoader.load(Engine::class.java, Engine::class.java.classLoader)
            .sortedByDescending { it.backends.size }
    }
}
