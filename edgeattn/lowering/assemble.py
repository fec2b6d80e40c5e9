"""From a lowered graph back to a module that converters can take."""

import hashlib
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate

from edgeattn.lowering import ops
from edgeattn.lowering.graph import arguments, aten, dtype, shape


def _fingerprint(tensor: Tensor) -> tuple[object, ...]:
    data = tensor.flatten().view(torch.uint8).numpy().data
    return tensor.shape, tensor.dtype, hashlib.sha256(data).digest()


def to_module(graph: Graph) -> GraphModule:
    """Constants become buffers, and equal matrices are stored once."""
    root, assembled = nn.Module(), Graph()
    twins: dict[Node, Node] = {}
    matrices: dict[object, Node] = {}

    def lift(item: Any, shareable: bool) -> Any:
        if not isinstance(item, Tensor):
            return twins[item] if isinstance(item, Node) else item
        tensor = item.detach().resolve_neg().clone(memory_format=torch.contiguous_format)
        # ExecuTorch stores an elementwise constant in its user's layout, so users cannot share it.
        key = _fingerprint(tensor) if shareable and tensor.ndim > 1 else object()
        if key not in matrices:
            name = f"constant{len(matrices)}"
            root.register_buffer(name, tensor)
            matrices[key] = assembled.get_attr(name)
        return matrices[key]

    for node in graph.nodes:
        if node.op == "output":
            ends: list[Node] = []
            for end in (lift(end, False) for end in arguments(node)[0]):
                # Every output needs a tensor of its own.
                alias = end in ends or end.op != "call_function"
                ends.append(assembled.call_function(aten.clone.default, (end,)) if alias else end)
            assembled.output(tuple(ends))
            break
        shareable = node.target in (ops.LINEAR, ops.CONV, ops.BMM) or "per_channel" in str(
            node.target
        )
        args, kwargs = map_aggregate((node.args, node.kwargs), partial(lift, shareable=shareable))
        twins[node] = assembled.create_node(node.op, node.target, args, kwargs, node.name)
    return GraphModule(root, assembled).eval()


def example_inputs(graph: Graph) -> tuple[Tensor, ...]:
    return tuple(torch.zeros(shape(x), dtype=dtype(x)) for x in graph.find_nodes(op="placeholder"))


def to_program(graph: Graph) -> torch.export.ExportedProgram:
    return torch.export.export(to_module(graph), example_inputs(graph))
