"""LiteRT, with built-in operators only."""

from pathlib import Path

import litert_torch
from ai_edge_litert.tools import flatbuffer_utils
from torch.fx import Graph

from edgeattn.lowering.assemble import example_inputs, to_module
from edgeattn.manifest import Signature
from edgeattn.targets import Precision
from edgeattn_converters import tflite_file


def convert(graph: Graph, signature: Signature, precision: Precision, path: Path) -> None:
    wide = any(spec.dtype == "int64" for spec in (*signature.inputs, *signature.outputs))
    converted = litert_torch.convert(to_module(graph), example_inputs(graph), enable_x64=wide)
    converted.export(str(path))
    model = flatbuffer_utils.read_model_with_mutable_tensors(str(path))
    tflite_file.require_builtin_operators(model)
    tflite_file.name_boundary(model, signature)
    if precision == "fp16":
        tflite_file.store_weights_as_fp16(model)
    path.unlink()
    flatbuffer_utils.write_model(model, str(path))
