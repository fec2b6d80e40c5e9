"""What each target accepts and prefers. Preferences are the forms that measured fastest."""

from dataclasses import dataclass, replace
from typing import Literal

from edgeattn.targets import Precision, Target

StripPooling = Literal["mean", "depthwise", "average_pool"]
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
    unsigned_activations: bool = False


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
    # It also fuses a signed tensor into its producer only if that tensor has one user.
    "onnx": Forms(
        False,
        "average_pool",
        _DESKTOP_STYLE | {"padded_transposed_conv"},
        gates_channels_last=True,
        weight_levels=64,
        unsigned_activations=True,
    ),
}
# For `lower` without a target: nothing that any of the four would refuse.
PORTABLE = Forms(False, "average_pool")

_INT8_FORMS: dict[Target, Forms] = {
    # XNNPACK has no int8 average pool, and ONNX Runtime's is slow.
    "executorch": replace(FORMS["executorch"], strip_pooling="depthwise"),
    # In int8, ONNX Runtime turns every map channels-last by itself.
    "onnx": replace(
        FORMS["onnx"], strip_pooling="depthwise", channels_last=True, gates_channels_last=False
    ),
}


def forms_for(target: Target, precision: Precision) -> Forms:
    return _INT8_FORMS.get(target, FORMS[target]) if precision == "int8" else FORMS[target]
