"""Attention and Fourier networks, exported to phones and verified."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeattn import layers
    from edgeattn.api import export, lower
    from edgeattn.bundle import Bundle, load_bundle
    from edgeattn.errors import EdgeAttnError
    from edgeattn.models import create_model

__all__ = ["Bundle", "EdgeAttnError", "create_model", "export", "layers", "load_bundle", "lower"]

# Loaded on first use, so that importing the package does not import torch.
_HOMES = {
    "Bundle": "bundle",
    "EdgeAttnError": "errors",
    "create_model": "models",
    "export": "api",
    "load_bundle": "bundle",
    "lower": "api",
}


def __getattr__(name: str) -> Any:
    if name == "layers":
        return import_module("edgeattn.layers")
    if name in _HOMES:
        return getattr(import_module(f"edgeattn.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'edgeattn' has no attribute {name!r}")
