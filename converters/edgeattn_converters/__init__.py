"""One adapter per target. Only these modules import the vendors' converters."""

from importlib import import_module
from pathlib import Path
from typing import Protocol

from torch.fx import Graph

from edgeattn.manifest import Signature
from edgeattn.targets import Precision, Target


class Converter(Protocol):
    """What each target's module defines, under the name `convert`."""

    def __call__(self, graph: Graph, signature: Signature, precision: Precision, path: Path) -> None:
        """Write a graph, lowered for this target, to `path`. The graph may be changed."""


def load_converter(target: Target) -> Converter:
    convert: Converter = import_module(f"edgeattn_converters.{target}").convert
    return convert
