"""Layers for training. They follow the papers, and keep the authors' parameter names."""

from edgeattn.layers.coordinate import CoordAttention
from edgeattn.layers.dct import DctAttention
from edgeattn.layers.ffc import FFC, FfcBnAct, FfcSqueezeExcite, SpectralTransform
from edgeattn.layers.fourier import FourierUnit, LocalFourierUnit

__all__ = [
    "FFC",
    "CoordAttention",
    "DctAttention",
    "FfcBnAct",
    "FfcSqueezeExcite",
    "FourierUnit",
    "LocalFourierUnit",
    "SpectralTransform",
]
