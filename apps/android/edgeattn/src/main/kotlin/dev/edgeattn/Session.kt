package dev.edgeattn

/** One loaded model file, behind the same checked call for every runtime. Use it from one thread. */
class Session(
    private val bundle: ModelBundle,
    val file: ModelFile,
    engine: Engine,
    val processor: Processor,
    threads: Int,
) : AutoCloseable {
    private val runner: Engine.Runner

    /** What the runtime took, without the check of the file's hash. */
    val loadMs: Double

    init {
        val path = bundle.locate(file.blob)
        val start = System.nanoTime()
        runner = naming("does not load") { engine.load(path, file.signature, processor, threads) }
        loadMs = (System.nanoTime() - start) / 1e6
    }

    fun run(inputs: List<Tensor>): List<Tensor> {
        require(inputs.map { it.spec } == file.signature.inputs) { "the model takes ${file.signature.inputs}" }
        return naming("does not run") { runner.run(inputs) }
    }

    /** Runs the golden cases, and judges them by the limits recorded at export. */
    fun replayGolden(): List<Check> {
        val inputs = file.golden.map { bundle.readTensors(it.inputs, file.signature.inputs) }
        val expected = file.golden.map { bundle.readTensors(it.outputs, file.signature.outputs) }
        val limits = if (processor == Processor.CPU) file.goldenChecks else file.goldenChecks.map(Check::easedForAccelerator)
        return compare(inputs, expected, inputs.map(::run), limits)
    }

    override fun close() = runner.close()

    private inline fun <T> naming(failure: String, call: () -> T): T = try {
        call()
    } catch (error: Throwable) {
        // A native library that this phone cannot load is an Error, not an Exception.
        if (error !is Exception && error !is LinkageError) throw error
        val cause = error.message?.trim()?.lines()?.first()?.take(300) ?: error.javaClass.name
        throw EdgeAttnException("${file.blob.path} $failure on the $processor: $cause", error)
    }
}
