"""LaMa's generator (Suvorov et al.; WACV 2022), and a small relative of it."""

from itertools import pairwise
from typing import Literal

import torch
from timm.layers import make_divisible
from torch import Tensor, nn
from torch.nn import functional

from edgeattn.layers import FFC, FfcBnAct
from edgeattn.layers.ffc import Sides, join, map_sides

_Padding = Literal["reflect", "zeros"]


def _unit(
    source: int, target: int, stride: int, ratio_in: float, ratio_out: float, lfu: bool, padding: _Padding
) -> FfcBnAct:
    ffc = FFC(
        source, target, 3, stride, 1, padding_mode=padding,
        ratio_in=ratio_in, ratio_out=ratio_out, lfu=lfu,
    )  # fmt: skip
    return FfcBnAct(ffc)


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, ratio: float, lfu: bool, padding: _Padding) -> None:
        super().__init__()
        self.conv1 = _unit(channels, channels, 1, ratio, ratio, lfu, padding)
        self.conv2 = _unit(channels, channels, 1, ratio, ratio, lfu, padding)
        # A quiet start keeps the sum of many blocks from saturating the final sigmoid.
        for norm in (self.conv2.bn_l, self.conv2.bn_g):
            if norm is not None:
                nn.init.constant_(norm.weight, 0.25)

    def forward(self, x: Sides) -> Sides:
        return map_sides(torch.add, x, self.conv2(self.conv1(x)))


class _Join(nn.Module):
    def forward(self, x: Sides) -> Tensor:
        return join(x)


class Lama(nn.Module):
    """(N, 4, H, W) -> (N, 3, H, W) in 0..1. H and W are multiples of 8.

    The input is `image * (1 - mask)` and `mask`, with RGB in 0..1 and 1 marking the hole.
    """

    def __init__(
        self, *, width: float = 1.0, blocks: int = 18, ratio: float = 0.75, lfu: bool = False
    ) -> None:
        super().__init__()
        widths = [make_divisible(64 * width) * 2**level for level in range(4)]
        layers = [nn.ReflectionPad2d(3), FfcBnAct(FFC(4, widths[0], 7, ratio=0))]
        for source, target in pairwise(widths):
            ratio_out = ratio if target == widths[-1] else 0
            layers.append(_unit(source, target, 2, 0, ratio_out, lfu, "reflect"))
        layers += [_ResidualBlock(widths[-1], ratio, lfu, "reflect") for _ in range(blocks)]
        layers.append(_Join())
        for source, target in pairwise(reversed(widths)):
            upsample = nn.ConvTranspose2d(source, target, 3, 2, padding=1, output_padding=1)
            layers += [upsample, nn.BatchNorm2d(target), nn.ReLU(inplace=True)]
        layers += [nn.ReflectionPad2d(3), nn.Conv2d(widths[0], 3, 7), nn.Sigmoid()]
        self.model = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.model(x)
        return y


def _conv(source: int, target: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(source, target, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(target), nn.ReLU(inplace=True))


class _Up(nn.Module):
    """Doubles the resolution, and adds the encoder's map of that size."""

    def __init__(self, source: int, target: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Conv2d(source, target, 1, bias=False), nn.BatchNorm2d(target))
        self.blend = _conv(target, target, 3)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        y: Tensor = self.blend(functional.interpolate(self.narrow(x), scale_factor=2, mode="bilinear") + skip)
        return y


class LamaMobile(nn.Module):
    """The same contract as `Lama`, at a small fraction of the time.

    No layer works at full resolution, and padding is by zeros, which convs do for free. Skip
    connections carry the hole's rim to the decoder, so the FFC trunk can be narrow and short.
    """

    def __init__(self, *, width: float = 1.0, blocks: int = 4, ratio: float = 0.5) -> None:
        super().__init__()
        half, quarter, eighth = (make_divisible(channels * width) for channels in (32, 64, 192))
        self.to_half = _conv(4, half, 4, 2)
        self.to_quarter = nn.Sequential(_conv(half, quarter, 3, 2), _conv(quarter, quarter, 3))
        self.trunk = nn.Sequential(
            _unit(quarter, eighth, 2, 0, ratio, False, "zeros"),
            *(_ResidualBlock(eighth, ratio, False, "zeros") for _ in range(blocks)),
            _Join(),
        )
        self.up_quarter, self.up_half = _Up(eighth, quarter), _Up(quarter, half)
        self.to_pixels = nn.Sequential(nn.Conv2d(half, 12, 3, padding=1), nn.Sigmoid(), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        half = self.to_half(x)
        quarter = self.to_quarter(half)
        y: Tensor = self.to_pixels(self.up_half(self.up_quarter(self.trunk(quarter), quarter), half))
        return y
