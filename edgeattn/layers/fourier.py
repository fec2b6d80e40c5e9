"""Fourier units (Chi, Jiang, Mu; NeurIPS 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FourierUnit(nn.Module):
    """(N, C, H, W) -> (N, C_out, H, W): irfft2(relu(bn(conv1x1(rfft2(x))))), orthonormal.

    The conv sees channel c's real part as channel 2c, and its imaginary part as 2c + 1.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int | None = None,
        groups: int = 1,
    ) -> None:
        super().__init__()
        mixed = 2 * (out_channels or in_channels)
        self.conv_layer = nn.Conv2d(2 * in_channels, mixed, 1, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(mixed)

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled(x.device.type):
            # The DC bin grows with the side of the map, and overflows fp16 on large ones.
            with torch.autocast(x.device.type, enabled=False):
                return self._filter(x)
        return self._filter(x)

    def _filter(self, x: Tensor) -> Tensor:
        # Half-precision FFTs exist only for powers of two, and only on CUDA.
        wide = torch.promote_types(x.dtype, torch.float32)
        spectrum = torch.view_as_real(torch.fft.rfft2(x.to(wide), norm="ortho"))
        channels = spectrum.movedim(-1, 2).flatten(1, 2).to(self.conv_layer.weight.dtype)
        mixed = functional.relu(self.bn(self.conv_layer(channels))).to(wide)
        spectrum = torch.view_as_complex(mixed.unflatten(1, (-1, 2)).movedim(2, -1).contiguous())
        y: Tensor = torch.fft.irfft2(spectrum, s=x.shape[2:], norm="ortho")
        return y.to(x.dtype)


class LocalFourierUnit(FourierUnit):
    """(N, C, H, W) -> same: a Fourier unit over the quadrants of the first C / 4 channels.

    The quadrants are stacked as channels, and the result is tiled 2x2. An odd side is first
    padded with zeros at its end, and C / 4 rounds up; the result is cropped to match.
    """

    def __init__(self, channels: int, groups: int = 1) -> None:
        quarter = -(-channels // 4)
        super().__init__(4 * quarter, channels, groups)
        self.quarter = quarter

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        even = functional.pad(x[:, : self.quarter], (0, width % 2, 0, height % 2))
        halves = torch.cat(even.chunk(2, dim=2), dim=1)
        quadrants = torch.cat(halves.chunk(2, dim=3), dim=1)
        return super().forward(quadrants).repeat(1, 1, 2, 2)[:, :, :height, :width]
