"""ExecuTorch, delegated to XNNPACK."""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch.fx import Graph

from edgeattn.lowering.assemble import to_program
from edgeattn.manifest import Signature
from edgeattn.targets import Precision
from edgeattn_converters.precision import in_precision
from edgeattn_converters.xnnpack_graph import fewer_transposes, int8_share

__all__ = ["convert", "int8_share"]


def convert(graph: Graph, signature: Signature, precision: Precision, path: Path) -> None:
    program = to_program(in_precision(graph, precision, "executorch"))
    with fewer_transposes(), torch.no_grad():
        edge = to_edge_transform_and_lower(
            program,
            partitioner=[XnnpackPartitioner()],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
    with path.open("wb") as file:
        edge.to_executorch().write_to_file(file)
