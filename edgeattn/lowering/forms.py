"""What each target accepts and prefers. The choices come from `benchmarks/forms.py`."""

from dataclasses import dataclass, replace
from typing import Literal

from edgeattn.targets import Precision, Target

StripPooling = Literal["mean", "depthwise", "average_pool", "global_pool"]
Native = Literal[
    "any_axis_reduction",
    "edge_padding",
    "layer_norm",
    "long_depthwise_kernels",
    "nearest_upsampling",
    "padded_max_pool",
    "padded_transposed_conv",
]


@dataclass(frozen=True)
class Forms:
    """`native` lists what the target runs well as written. All else is rewritten."""

    channels_last: bool
    strip_pooling: StripPooling
    native: frozenset[Native] = frozenset()
    gates_channels_last: bool = False
    # The largest int8 weight, except in depthwise convs.
    weight_levels: int = 127


_DESKTOP_STYLE: frozenset[Native] = frozenset(
    {
        "any_axis_reduction",
        "edge_padding",
        "layer_norm",
        "long_depthwise_kernels",
        "nearest_upsampling",
        "padded_max_pool",
    }
)

FORMS: dict[Target, Forms] = {
    "executorch": Forms(
        True, "average_pool", frozenset({"padded_max_pool", "padded_transposed_conv"})
    ),
    "coreml": Forms(False, "mean", _DESKTOP_STYLE),
    "litert": Forms(True, "mean", frozenset({"any_axis_reduction"})),
    # On x86 without VNNI, ONNX Runtime adds two products in 16 bits, and full weights saturate it.
    "onnx": Forms(
        False,
        "average_pool",
        _DESKTOP_STYLE | {"padded_transposed_conv"},
        gates_channels_last=True,
        weight_levels=64,
    ),
}
# For `lower` without a target: nothing that any of the four would refuse.
PORTABLE = Forms(False, "average_pool")

# No delegate has an int8 average pool.
_INT8_STRIP_POOLING: dict[Target, StripPooling] = {"executorch": "depthwise", "litert": "mean"}


def forms_for(target: Target, precision: Precision) -> Forms:
    forms = FORMS[target]
    if precision != "int8":
        return forms
    return replace(forms, strip_pooling=_INT8_STRIP_POOLING.get(target, forms.strip_pooling))
