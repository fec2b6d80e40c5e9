"""Removes the transposes that ExecuTorch's XNNPACK back end adds around ours.

The back end stores conv maps channels-last, and converts to and from PyTorch's order wherever a
reshape or matmul meets one. Next to our own permutes those conversions cancel, but it has no
pass that notices, and no hook for one; so its graph is edited just before it is serialised.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any
from unittest.mock import patch

from executorch.backends.xnnpack import xnnpack_preprocess
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema

_MOVES = (schema.XNNStaticTranspose, schema.XNNStaticReshape)


def _input_fields(op: Any) -> list[str]:
    return [f.name for f in fields(op) if f.name.endswith("_id") and f.name != "output_id"]


def _compose_transposes(graph: Any, sizes: dict[int, list[int]]) -> None:
    """One transpose for each run of them, or a reshape if that moves no data."""
    transposes: dict[int, Any] = {}
    for node in graph.xnodes:
        if isinstance(op := node.xnode_union, schema.XNNStaticTranspose):
            if before := transposes.get(op.input_id):
                op.input_id, op.perm = before.input_id, [before.perm[axis] for axis in op.perm]
            transposes[op.output_id] = op
            moved = [axis for axis in op.perm if sizes[op.input_id][axis] > 1]
            if moved == sorted(moved):
                new = sizes[op.output_id]
                node.xnode_union = schema.XNNStaticReshape(len(new), new, op.input_id, op.output_id, 0)


def _compose_reshapes(graph: Any, sizes: dict[int, list[int]]) -> None:
    sources: dict[int, int] = {}
    for op in (node.xnode_union for node in graph.xnodes):
        for name in _input_fields(op):
            given = getattr(op, name)
            is_reshape = isinstance(op, schema.XNNStaticReshape)
            if given in sources and (is_reshape or sizes[sources[given]] == sizes[given]):
                setattr(op, name, sources[given])
        if isinstance(op, schema.XNNStaticReshape):
            sources[op.output_id] = op.input_id


def _drop_unused(graph: Any) -> None:
    used = set(graph.output_ids)
    kept = []
    for node in reversed(graph.xnodes):
        op = node.xnode_union
        if not isinstance(op, _MOVES) or op.output_id in used:
            used.update(getattr(op, name) for name in _input_fields(op))
            kept.append(node)
    graph.xnodes = kept[::-1]


@contextmanager
def fewer_transposes() -> Iterator[None]:
    serialise = xnnpack_preprocess.serialize_xnnpack_binary

    def simplified(graph: Any, *args: Any) -> Any:
        tensors = (getattr(v.xvalue_union, "tensor_value", v.xvalue_union) for v in graph.xvalues)
        sizes = {tensor.id_out: list(tensor.dims) for tensor in tensors}
        _compose_transposes(graph, sizes)
        _compose_reshapes(graph, sizes)
        _drop_unused(graph)
        return serialise(graph, *args)

    with patch.object(xnnpack_preprocess, "serialize_xnnpack_binary", simplified):
        yield
