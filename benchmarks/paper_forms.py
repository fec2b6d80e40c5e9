"""The three blocks as people usually write them from the papers. Baselines, and test oracles.

Parameter names match edgeattn's layers, so one state dict serves both.
"""

import copy
import math

import torch
from torch import nn
from torch.nn import functional as F

from edgeattn import layers
from edgeattn.layers.frequencies import frequency_pairs


class CoordAttention(nn.Module):
    def __init__(self, channels, reduction=32, expand=True):
        super().__init__()
        hidden = max(8, channels // reduction)
        self.conv1 = nn.Conv2d(channels, hidden, 1)
        self.bn1 = nn.BatchNorm2d(hidden)
        self.conv_h = nn.Conv2d(hidden, channels, 1)
        self.conv_w = nn.Conv2d(hidden, channels, 1)
        self.expand = expand

    def forward(self, x):
        height, width = x.shape[2:]
        rows = F.adaptive_avg_pool2d(x, (height, 1))
        columns = F.adaptive_avg_pool2d(x, (1, width)).permute(0, 1, 3, 2)
        joined = self.bn1(self.conv1(torch.cat([rows, columns], 2)))
        rows, columns = torch.split(joined * (F.relu6(joined + 3) / 6), [height, width], 2)
        row_gate = self.conv_h(rows).sigmoid()
        column_gate = self.conv_w(columns.permute(0, 1, 3, 2)).sigmoid()
        if self.expand:
            row_gate, column_gate = row_gate.expand_as(x), column_gate.expand_as(x)
        return x * column_gate * row_gate


def dct_buffer(channels, size, frequencies):
    def wave(index):
        angles = math.pi * index * (size // 7) * (torch.arange(size).double() + 0.5) / size
        return angles.cos() * math.sqrt((2 if index else 1) / size)

    planes = torch.stack([torch.outer(wave(u), wave(v)) for u, v in frequency_pairs(frequencies)])
    return planes.repeat_interleave(channels // len(planes), 0)


class DctAttention(nn.Module):
    def __init__(self, channels, size=7, frequencies="top16", reduction=16, expand=True):
        super().__init__()
        self.register_buffer("basis", dct_buffer(channels, size, frequencies).float(), False)
        self.fc = nn.Sequential(
            nn.Linear(channels, channels // reduction, bias=False),
            nn.ReLU(inplace=True),
            nn.Linear(channels // reduction, channels, bias=False),
        )
        self.expand = expand

    def forward(self, x):
        grid = self.basis.shape[1:]
        pooled = x if x.shape[2:] == grid else F.adaptive_avg_pool2d(x, grid)
        gate = self.fc((pooled * self.basis).sum((2, 3))).sigmoid().view(*x.shape[:2], 1, 1)
        return x * (gate.expand_as(x) if self.expand else gate)


class FourierUnit(nn.Module):
    def __init__(self, channels, groups=1):
        super().__init__()
        self.conv_layer = nn.Conv2d(2 * channels, 2 * channels, 1, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(2 * channels)

    def mix(self, real, imag):
        batch, channels, height, bins = real.shape
        stacked = torch.stack([real, imag], -1).permute(0, 1, 4, 2, 3).contiguous()
        mixed = F.relu(self.bn(self.conv_layer(stacked.view(batch, -1, height, bins))))
        pairs = mixed.view(batch, channels, 2, height, bins).permute(0, 1, 3, 4, 2).contiguous()
        return pairs[..., 0], pairs[..., 1]

    def forward(self, x):
        spectrum = torch.fft.rfftn(x, dim=(-2, -1), norm="ortho")
        mixed = torch.complex(*self.mix(spectrum.real, spectrum.imag))
        return torch.fft.irfftn(mixed, s=x.shape[2:], dim=(-2, -1), norm="ortho")


class HandPortedFourierUnit(FourierUnit):
    """What people write when the FFT will not convert: cosines, sines and twelve matmuls."""

    def forward(self, x):
        height, width = x.shape[2:]
        if not hasattr(self, "cos_w"):
            self.precompute(height, width)
        real, imag = x @ self.cos_w, x @ self.sin_w
        real, imag = self.along_height(real, imag, self.sin_h)
        real, imag = self.along_height(*self.mix(real, imag), self.back_sin_h)
        return real @ self.back_cos_w + imag @ self.back_sin_w

    def along_height(self, real, imag, sines):
        real, imag = real.transpose(2, 3), imag.transpose(2, 3)
        real, imag = real @ self.cos_h - imag @ sines, real @ sines + imag @ self.cos_h
        return real.transpose(2, 3), imag.transpose(2, 3)

    def precompute(self, height, width):
        def waves(length, bins):
            steps = torch.arange(length).double()
            angles = 2 * math.pi * torch.outer(steps, steps[:bins]) / length
            return angles.cos() / math.sqrt(length), -angles.sin() / math.sqrt(length)

        (cos_w, sin_w), (cos_h, sin_h) = waves(width, width // 2 + 1), waves(height, height)
        copies = torch.tensor([1 if 2 * k % width == 0 else 2 for k in range(width // 2 + 1)])
        matrices = {
            "cos_w": cos_w, "sin_w": sin_w, "cos_h": cos_h, "sin_h": sin_h, "back_sin_h": -sin_h,
            "back_cos_w": (cos_w * copies).T, "back_sin_w": (sin_w * copies).T,
        }  # fmt: skip
        for name, matrix in matrices.items():
            self.register_buffer(name, matrix.float().contiguous(), False)


class LocalFourierUnit(nn.Module):
    def __init__(self, unit):
        super().__init__()
        self.unit = unit

    def forward(self, x):
        _, channels, height, width = x.shape
        halves = torch.cat(torch.split(x[:, : channels // 4], height // 2, 2), 1)
        return self.unit(torch.cat(torch.split(halves, width // 2, 3), 1)).repeat(1, 1, 2, 2)


def in_paper_form(network, expand=True, hand_port=False):
    """A copy of `network` with the same weights, and each of our blocks in its paper form."""

    def translate(block):
        if isinstance(block, layers.CoordAttention):
            twin = CoordAttention(block.conv1.in_channels, expand=expand)
        elif isinstance(block, layers.DctAttention):
            twin = DctAttention(block.channels, block.size, block.frequencies, expand=expand)
        elif isinstance(block, layers.FourierUnit):
            kind = HandPortedFourierUnit if hand_port else FourierUnit
            twin = kind(block.bn.num_features // 2, block.conv_layer.groups)
        else:
            for name, child in block.named_children():
                setattr(block, name, translate(child))
            return block
        twin.load_state_dict(block.state_dict())
        return LocalFourierUnit(twin) if isinstance(block, layers.LocalFourierUnit) else twin

    return translate(copy.deepcopy(network)).train(network.training)
