"""An argmax that spare channels cannot win.

LiteRT's GPU back end stores channels in fours, and lets the zeros that fill the last four compete.
"""

from torch.fx import Node

from edgeattn.lowering import ops
from edgeattn.lowering.graph import (
    Rules,
    Value,
    arguments,
    aten,
    dtype,
    is_private,
    rank,
    reapply,
    shape,
)  # fmt: skip
from edgeattn.lowering.narrow_groups import TEXEL


def _less_first(x: Value, dim: int) -> Value | None:
    """Enlarged logits less their first, so never all negative. That is cheap before the resize."""
    if is_private(x, ops.PERMUTE):
        source = _less_first(arguments(x)[0], arguments(x)[1][dim])
        return None if source is None else reapply(x, source)
    if dim != 1 or not is_private(x, aten.upsample_bilinear2d.vec):
        return None
    small = arguments(x)[0]
    return reapply(x, ops.sub(small, ops.narrow(small, 1, 0, 1)))


def _argmax(node: Node, x: Value, dim: int | None, keepdim: bool) -> Value | None:
    if dim is None or not dtype(x).is_floating_point or not (spare := -shape(x)[dim] % TEXEL):
        return None
    dim %= rank(x)
    # A copy of the first item only ties with it, and ties go to the first.
    safe = _less_first(x, dim) or ops.cat([x, *[ops.narrow(x, dim, 0, 1)] * spare], dim)
    return reapply(node, safe)


RULES: Rules = {aten.argmax.default: _argmax}
