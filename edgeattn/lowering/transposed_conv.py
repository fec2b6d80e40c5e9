"""A transposed conv without padding arguments, followed by a crop."""

from typing import Any

from torch.fx import Node
from torch.nn import functional

from edgeattn.lowering import ops
from edgeattn.lowering.graph import Rules, Value, rank, shape


def _depth_to_space(node: Node, conv: ops.Conv) -> Value:
    """Windows that do not overlap: a 1x1 conv gives each input pixel's block."""
    batch, _, height, width = shape(conv.x)
    _, channels, rows, columns = conv.weight.shape
    weight = conv.weight.permute(2, 3, 1, 0).reshape(rows * columns * channels, -1, 1, 1)
    bias = None if conv.bias is None else conv.bias.repeat(rows * columns)
    blocks = ops.reshape(
        ops.Conv(conv.x, weight, bias).emit(), (batch, rows, columns, channels, height, width)
    )
    return ops.reshape(ops.permute(blocks, [0, 3, 4, 1, 5, 2]), shape(node))


def _convolution(node: Node, *_: Any) -> Value | None:
    conv = ops.Conv.of(node)
    if conv is None or not conv.transposed or rank(node) != 4:
        return None
    plain = not any(conv.padding) and not any(conv.output_padding) and max(conv.dilation) == 1
    if plain and conv.groups == 1 and tuple(conv.stride) == conv.weight.shape[2:]:
        return _depth_to_space(node, conv)
    # Dilation becomes zeros in the kernel, and so does output padding beyond the crop.
    spans = [(k - 1) * d + 1 for k, d in zip(conv.weight.shape[2:], conv.dilation, strict=True)]
    weight = conv.weight.new_zeros(*conv.weight.shape[:2], *spans)
    weight[:, :, :: conv.dilation[0], :: conv.dilation[1]] = conv.weight
    rows, columns = (
        max(0, extra - pad, step - span)
        for extra, pad, step, span in zip(
            conv.output_padding, conv.padding, conv.stride, spans, strict=True
        )
    )
    weight = functional.pad(weight, (0, columns, 0, rows))
    inputs, outputs = len(weight) // conv.groups, weight.shape[1]
    y = ops.cat(
        [
            ops.Conv(
                ops.narrow(conv.x, 1, group * inputs, (group + 1) * inputs),
                weight[group * inputs : (group + 1) * inputs],
                None if conv.bias is None else conv.bias[group * outputs : (group + 1) * outputs],
                conv.stride,
                transposed=True,
            ).emit()
            for group in range(conv.groups)
        ],
        1,
    )
    for dim, pad in enumerate(conv.padding, 2):
        y = ops.narrow(y, dim, pad, pad + shape(node)[dim])
    return y


RULES: Rules = {ops.CONV: _convolution}
