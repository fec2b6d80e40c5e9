"""ONNX, for ONNX Runtime and its accelerator providers."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.fx import Graph

from edgeattn.lowering.assemble import to_program
from edgeattn.lowering.half import in_half_precision
from edgeattn.manifest import Signature
from edgeattn.targets import Precision

OPSET = 20


def _dequantize_pixels(graph: onnx.GraphProto) -> None:
    """Qualcomm's back end turns every non-zero pixel into 1.0 on a Cast, with no error."""
    pixels = {x.name for x in graph.input if x.type.tensor_type.elem_type == TensorProto.UINT8}
    casts = [
        node
        for node in graph.node
        if node.op_type == "Cast" and node.input[0] in pixels and node.attribute[-1].i == TensorProto.FLOAT
    ]
    for node in casts:
        inputs = [node.input[0], "pixel_scale", "pixel_zero"]
        node.CopyFrom(helper.make_node("DequantizeLinear", inputs, node.output, node.name))
    if casts:
        graph.initializer.append(numpy_helper.from_array(np.array(1, np.float32), "pixel_scale"))
        graph.initializer.append(numpy_helper.from_array(np.array(0, np.uint8), "pixel_zero"))


def convert(graph: Graph, signature: Signature, precision: Precision, path: Path) -> None:
    converted = torch.onnx.export(
        to_program(in_half_precision(graph) if precision == "fp16" else graph),
        input_names=[spec.name for spec in signature.inputs],
        output_names=[spec.name for spec in signature.outputs],
        opset_version=OPSET,
        verbose=False,
    )
    assert converted is not None
    model = converted.model_proto
    _dequantize_pixels(model.graph)
    # The exporter's notes hold stack traces, with the paths of the user's machine.
    parts = model.graph.node, model.graph.value_info, model.graph.input, model.graph.output
    for item in (model.graph, *model.graph.initializer, *(item for part in parts for item in part)):
        item.ClearField("metadata_props")
    onnx.save(model, path)
