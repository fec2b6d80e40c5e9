"""What detectors and segmenters share: a catalog backbone under new layers."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from edgeattn.models.backbone import Backbone


class Dense(nn.Module):
    """`predictor` holds the layers that depend on the number of classes."""

    predictor: nn.Module

    def __init__(self, build: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__()
        # Its classifier is never used, so it is the smallest that there can be.
        self.backbone: Backbone = build(num_classes=1, **options)
        self.backbone.keep_features_only()

    def head(self) -> nn.Module:
        return self.predictor


class FeaturePyramid(nn.Module):
    """A backbone as torchvision's Faster, Mask and Keypoint R-CNN want it.

    (N, 3, H, W) -> maps "0" to "3" at strides 4 to 32 and "pool" at 64, of `out_channels` each.
    """

    def __init__(self, backbone: Backbone, out_channels: int = 256) -> None:
        super().__init__()
        backbone.keep_features_only()
        self.body, self.out_channels = backbone, out_channels
        channels = list(backbone.feature_channels[1:])
        self.pyramid = FeaturePyramidNetwork(channels, out_channels, LastLevelMaxPool())

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        maps = OrderedDict((str(level), y) for level, y in enumerate(self.body(x)[1:]))
        pyramid: dict[str, Tensor] = self.pyramid(maps)
        return pyramid
