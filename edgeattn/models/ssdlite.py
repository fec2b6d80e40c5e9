"""SSDLite (Sandler et al.; CVPR 2018), with torchvision's head and default boxes."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.ssdlite import SSDLiteHead

from edgeattn.images import Size
from edgeattn.models.backbone import conv_bn
from edgeattn.models.dense import Dense

_STRIDES = (16, 32, 64, 128, 256, 512)
_EXTRA_CHANNELS = (512, 256, 256, 128)
# The first scale is small, for objects of a twentieth of the picture. torchvision's is 0.2.
BOXES = DefaultBoxGenerator([[2, 3]] * 6, scales=[0.08, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0])
# The share of anchors that start out as objects.
_PRIOR = 0.02


def default_boxes(size: Size) -> Tensor:
    """(anchors, 4): left, top, right and bottom, as shares of the picture."""
    maps = [torch.empty(0, *(-(-side // stride) for side in size)) for stride in _STRIDES]
    boxes: Tensor = BOXES(ImageList(torch.empty(0, *size), [size]), maps)[0]
    return boxes / torch.tensor(size[::-1] * 2)


class SsdLite(Dense):
    """(N, 3, H, W) -> offsets (N, anchors, 4), and logits (N, anchors, 1 + classes)."""

    def __init__(self, build: Callable[..., Any], *, num_classes: int = 80, **options: Any) -> None:
        super().__init__(build, options)
        *_, middle, last = self.backbone.feature_channels
        # A mobile backbone's stages end in a narrow linear layer, too little for a head to read.
        wide = max(middle, 384)
        self.widen = nn.Sequential(*conv_bn(middle, wide, 1, relu6=True))
        self.extras = nn.ModuleList(
            nn.Sequential(
                *conv_bn(source, target // 2, 1, relu6=True),
                *conv_bn(target // 2, target // 2, 3, 2, target // 2, relu6=True),
                *conv_bn(target // 2, target, 1, relu6=True),
            )
            for source, target in pairwise((last, *_EXTRA_CHANNELS))
        )
        anchors = BOXES.num_anchors_per_location()
        channels = [wide, last, *_EXTRA_CHANNELS]
        self.predictor = SSDLiteHead(channels, anchors, 1 + num_classes, nn.BatchNorm2d)
        with torch.no_grad():
            for level in self.predictor.get_submodule("classification_head.module_list").children():
                level[-1].bias.view(-1, 1 + num_classes)[:, 0] = math.log(num_classes / _PRIOR)  # type: ignore[index]

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        *_, middle, last = self.backbone(x)
        maps = [self.widen(middle), last]
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        predicted = self.predictor(maps)
        return predicted["bbox_regression"], predicted["cls_logits"]
