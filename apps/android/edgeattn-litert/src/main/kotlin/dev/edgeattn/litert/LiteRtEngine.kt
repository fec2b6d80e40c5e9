package dev.edgeattn.litert

import com.google.ai.edge.litert.Accelerator
import com.google.ai.edge.litert.CompiledModel
import com.google.ai.edge.litert.Environment
import com.google.ai.edge.litert.TensorBuffer
import dev.edgeattn.Dtype
import dev.edgeattn.Engine
import dev.edgeattn.Processor
import dev.edgeattn.Signature
import dev.edgeattn.Tensor
import dev.edgeattn.TensorSpec
import java.io.File

class LiteRtEngine : Engine {
    override val target = "litert"
    override val backends = mapOf(Processor.CPU to "xnnpack", Processor.GPU to "gpu")

    override fun load(path: File, signature: Signature, processor: Processor, threads: Int): Engine.Runner {
        val owned = ArrayDeque<AutoCloseable>()
        fun release() = generateSequence(owned::removeLastOrNull).forEach(AutoCloseable::close)
        try {
            val environment = Environment.create().also(owned::add)
            val options = optionsFor(processor, threads, environment)
            val model = CompiledModel.create(path.path, options, environment).also(owned::add)
            val inputBuffers = model.createInputBuffers().also(owned::addAll)
            val outputBuffers = model.createOutputBuffers().also(owned::addAll)
            return object : Engine.Runner {
                override fun run(inputs: List<Tensor>): List<Tensor> {
                    // This copies bytes, whatever the tensor's type.
                    inputBuffers.zip(inputs) { buffer, input -> buffer.writeInt8(input.bytes) }
                    model.run(inputBuffers, outputBuffers)
                    return outputBuffers.zip(signature.outputs, ::read)
                }

                override fun close() = release()
            }
        } catch (error: Throwable) {
            release()
            throw error
        }
    }
}

private fun optionsFor(processor: Processor, threads: Int, environment: Environment) = when (processor) {
    Processor.CPU -> CompiledModel.Options(Accelerator.CPU).apply {
        cpuOptions = CompiledModel.CpuOptions(numThreads = threads)
    }
    Processor.GPU -> {
        // Without its library, a request for the GPU would run on the CPU.
        check(Accelerator.GPU in environment.getAvailableAccelerators()) { "LiteRT has no GPU accelerator here" }
        // With the CPU allowed too, LiteRT would accept a model that the GPU refuses.
        CompiledModel.Options(Accelerator.GPU)
    }
}

private fun read(buffer: TensorBuffer, spec: TensorSpec) = when (spec.dtype) {
    Dtype.UINT8, Dtype.INT8, Dtype.BOOL -> Tensor(spec, buffer.readInt8())
    Dtype.FLOAT32 -> Tensor(spec, buffer.readFloat())
    Dtype.INT32 -> Tensor(spec, buffer.readInt())
    Dtype.INT64 -> Tensor(spec, buffer.readLong())
    else -> error("LiteRT's Kotlin API has no ${spec.dtype} tensors")
}
