"""A matmul with constant weights over the last axis of a view, with the cheapest transpose.

Reordering a matmul's input or output features is free: it only reorders the weights. So the
features of this matmul, and of the one before it, are ordered to make the transpose between
them as simple as it can be.
"""

import math
from dataclasses import replace
from itertools import permutations

import torch
from torch import Tensor
from torch.fx import Node

from edgeattn.lowering import ops
from edgeattn.lowering.graph import arguments, credited, is_op, reapply, shape
from edgeattn.lowering.view import Arrangement, Factor, View, in_memory_order, transpose_cost

_MAX_FACTORS = 3


def _orders(factors: list[Factor]) -> list[tuple[Factor, ...]]:
    return list(permutations(factors)) if len(factors) <= _MAX_FACTORS else [tuple(factors)]


def _positions(factors: list[Factor], wanted: tuple[Factor, ...]) -> Tensor:
    """For each item in the `wanted` order, its position in the order of `factors`."""
    grid = torch.arange(math.prod(f.size for f in factors)).reshape([f.size for f in factors])
    return grid.permute([factors.index(factor) for factor in wanted]).flatten()


def _best_order(view: View) -> tuple[int, tuple[Factor, ...]]:
    rows = in_memory_order(factor for axis in view.axes[:-1] for factor in axis)
    costs = [(transpose_cost([*rows, *order]), order) for order in _orders(list(view.axes[-1]))]
    return min(costs, key=lambda pair: pair[0])


def _restrided(view: View, order: tuple[Factor, ...]) -> View:
    moved = {
        f: Factor(f.size, math.prod(g.size for g in order[i + 1 :])) for i, f in enumerate(order)
    }
    return replace(view, axes=tuple(tuple(moved.get(f, f) for f in axis) for axis in view.axes))


def _reorder_producer(view: View) -> View:
    chain: list[Node] = []
    producer = view.base
    while is_op(producer, *ops.UNARY):
        chain.append(producer)
        producer = arguments(producer)[0]
    if not is_op(producer, ops.LINEAR):
        return view
    width = shape(producer)[-1]
    features = in_memory_order(f for axis in view.axes for f in axis if f.stride < width)
    if math.prod(factor.size for factor in features) != width:
        return view
    order = min(_orders(features), key=lambda order: _best_order(_restrided(view, order))[0])
    if list(order) == features:
        return view
    x, weight, bias = arguments(producer)
    rows = _positions(features, order)
    base = credited(ops.linear(x, weight[rows], None if bias is None else bias[rows]), producer)
    for step in reversed(chain):
        base = reapply(step, base)
    return replace(_restrided(view, order), base=base)


def contract(view: View, weight: Tensor, bias: Tensor | None, sole_user: bool) -> View:
    """`sole_user` says that nothing else reads the view's base, which may then be rebuilt."""
    if sole_user:
        view = _reorder_producer(view)
    order = _best_order(view)[1]
    if order != view.axes[-1]:
        weight = weight[:, _positions(list(view.axes[-1]), order)]
        view = replace(view, axes=(*view.axes[:-1], order))
    arrangement = Arrangement(view, view.shape, whole=len(view.axes) - 1, last=True)
    rows = arrangement.around(view)
    product = ops.linear(rows.reshape(rows.shape[:2]).realise(), weight, bias)
    return arrangement.undo(View.of(product), (*view.shape[:-1], len(weight)))
