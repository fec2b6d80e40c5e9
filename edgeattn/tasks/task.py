"""What the exporter, the trainer and the evaluator need to know about a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from PIL import Image
from torch import Tensor, nn

from edgeattn.images import Size
from edgeattn.manifest import About, Role
from edgeattn.models.card import Model


@dataclass(frozen=True)
class LossOptions:
    """`texture` weighs inpainting's term against blur."""

    label_smoothing: float = 0.1
    texture: float = 0.25


class Task(Protocol):
    metric: str
    labelled: bool
    inputs: ClassVar[dict[str, Role]]
    outputs: ClassVar[dict[str, Role]]

    def graph(self, model: Model) -> nn.Module:
        """The network between its pre- and post-processing, as exported.

        Its `raw` method takes the same inputs, and stops before the post-processing, which
        its static `finish(raw, *inputs)` does.
        """

    def check_size(self, size: Size) -> None: ...

    def example(
        self, photo: Image.Image, about: About, size: Size, random: np.random.Generator
    ) -> tuple[Tensor, ...]:
        """The graph's inputs for one photo, without a batch axis."""

    def augment(
        self, photo: Image.Image, size: Size, random: np.random.Generator, min_crop: float
    ) -> tuple[Tensor, ...]:
        """The same for training."""

    def loss(
        self, raw: Tensor, inputs: Sequence[Tensor], labels: Tensor, options: LossOptions
    ) -> Tensor:
        """From the result of the graph's `raw` method."""

    def score(self, inputs: Sequence[Tensor], output: Tensor, labels: Tensor) -> Tensor:
        """(N,): the metric for each item of a batch."""
