package dev.edgeattn.executorch

import dev.edgeattn.Dtype
import dev.edgeattn.Engine
import dev.edgeattn.Processor
import dev.edgeattn.Signature
import dev.edgeattn.Tensor
import dev.edgeattn.TensorSpec
import java.io.File
import org.pytorch.executorch.EValue
import org.pytorch.executorch.Module
import org.pytorch.executorch.Tensor as TorchTensor

class ExecuTorchEngine : Engine {
    override val target = "executorch"
    override val backends = mapOf(Processor.CPU to "xnnpack")

    override fun load(path: File, signature: Signature, processor: Processor, threads: Int): Engine.Runner {
        val module = Module.load(path.path, Module.LOAD_MODE_MMAP, threads)
        // Otherwise the first run would load it.
        module.loadMethod("forward")
        return object : Engine.Runner {
            override fun run(inputs: List<Tensor>): List<Tensor> {
                val values = Array(inputs.size) { EValue.from(convert(inputs[it])) }
                return module.forward(*values).zip(signature.outputs) { value, spec -> read(value.toTensor(), spec) }
            }

            override fun close() = module.destroy()
        }
    }
}

private fun convert(tensor: Tensor): TorchTensor = when (tensor.spec.dtype) {
    Dtype.UINT8 -> TorchTensor.fromBlobUnsigned(tensor.bytes, tensor.spec.longShape)
    Dtype.INT8 -> TorchTensor.fromBlob(tensor.bytes, tensor.spec.longShape)
    Dtype.FLOAT32 -> TorchTensor.fromBlob(tensor.floats(), tensor.spec.longShape)
    Dtype.INT32 -> TorchTensor.fromBlob(tensor.ints(), tensor.spec.longShape)
    Dtype.INT64 -> TorchTensor.fromBlob(tensor.longs(), tensor.spec.longShape)
    else -> unsupported(tensor.spec)
}

private fun read(tensor: TorchTensor, spec: TensorSpec) = when (spec.dtype) {
    Dtype.UINT8 -> Tensor(spec, tensor.dataAsUnsignedByteArray)
    Dtype.INT8 -> Tensor(spec, tensor.dataAsByteArray)
    Dtype.FLOAT32 -> Tensor(spec, tensor.dataAsFloatArray)
    Dtype.INT32 -> Tensor(spec, tensor.dataAsIntArray)
    Dtype.INT64 -> Tensor(spec, tensor.dataAsLongArray)
    else -> unsupported(spec)
}

private fun unsupported(spec: TensorSpec): Nothing = error("${spec.dtype} tensors are not supported with ExecuTorch")
