"""Edits to a converted `.tflite` model, on its flatbuffer objects."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgeattn.manifest import Signature

Op = schema.BuiltinOperator
_WITH_WEIGHTS = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED, Op.TRANSPOSE_CONV, Op.BATCH_MATMUL)


def builtin(model: Any, operator: Any) -> int:
    code = model.operatorCodes[operator.opcodeIndex]
    return int(max(code.builtinCode, code.deprecatedBuiltinCode))


def require_builtin_operators(model: Any) -> None:
    """Anything else loads in Python, and gives a null interpreter on Android."""
    for index, code in enumerate(model.operatorCodes):
        name = flatbuffer_utils.opcode_to_name(model, index)
        if name == "CUSTOM" or name.startswith("STABLEHLO"):
            raise ValueError(f"it needs {code.customCode or name}, which is not built into LiteRT")


def name_boundary(model: Any, signature: Signature) -> None:
    """Order and name the inputs and outputs as the manifest does."""
    graph, (definition,) = model.subgraphs[0], model.signatureDefs
    for side, specs in (("inputs", signature.inputs), ("outputs", signature.outputs)):
        # The converter calls them args_0, output_0 and so on, in no promised order.
        entries = sorted(getattr(definition, side), key=lambda e: int(e.name.split(b"_")[-1]))
        for entry, spec in zip(entries, specs, strict=True):
            entry.name = graph.tensors[entry.tensorIndex].name = spec.name.encode()
        setattr(definition, side, entries)
        setattr(graph, side, [entry.tensorIndex for entry in entries])


def new_operator(model: Any, code: int, version: int, source: int, target: int) -> Any:
    known = [(max(c.builtinCode, c.deprecatedBuiltinCode), c.version) for c in model.operatorCodes]
    if (code, version) not in known:
        entry = schema.OperatorCodeT()
        entry.builtinCode, entry.deprecatedBuiltinCode, entry.version = code, min(code, 127), version
        model.operatorCodes.append(entry)
        known.append((code, version))
    operator = schema.OperatorT()
    operator.opcodeIndex = known.index((code, version))
    operator.inputs, operator.outputs = [source], [target]
    return operator


def store_weights_as_fp16(model: Any) -> None:
    """LiteRT's fp16 convention: half weights behind DEQUANTIZE, which delegates fold away."""
    graph = model.subgraphs[0]
    operators = []
    halves: dict[int, int] = {}
    for operator in graph.operators:
        index = operator.inputs[1] if builtin(model, operator) in _WITH_WEIGHTS else None
        weight = None if index is None else graph.tensors[index]
        data = None if weight is None else model.buffers[weight.buffer].data
        if weight is not None and data is not None and weight.type == schema.TensorType.FLOAT32:
            if weight.buffer not in halves:
                buffer = schema.BufferT()
                buffer.data = np.frombuffer(data, np.float32).astype(np.float16).view(np.uint8)
                halves[weight.buffer] = len(model.buffers)
                model.buffers.append(buffer)
            half = schema.TensorT()
            half.name, half.shape, half.type = weight.name + b"_fp16", weight.shape, schema.TensorType.FLOAT16
            half.buffer, weight.buffer = halves[weight.buffer], 0
            graph.tensors.append(half)
            operators.append(new_operator(model, Op.DEQUANTIZE, 3, len(graph.tensors) - 1, index))
        operators.append(operator)
    graph.operators = operators
    for unused in halves.keys() - {tensor.buffer for tensor in graph.tensors}:
        model.buffers[unused].data = None
