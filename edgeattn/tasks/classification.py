"""Classification: a uint8 picture in, probabilities out."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from edgeattn.data.augmentation import random_crop
from edgeattn.errors import InputError
from edgeattn.images import Size, centre_crop
from edgeattn.manifest import About, Role
from edgeattn.models.card import Model
from edgeattn.tasks.task import LossOptions


class Classifier(nn.Module):
    """uint8 (N, H, W, 3) -> probabilities (N, classes)."""

    mean: Tensor
    std: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = model.network
        for name, values in (("mean", model.card.mean), ("std", model.card.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def raw(self, image: Tensor) -> Tensor:
        """The logits."""
        logits: Tensor = self.network(
            (image.to(self.mean.dtype).movedim(3, 1) - self.mean) / self.std
        )
        return logits

    @staticmethod
    def finish(logits: Tensor, image: Tensor) -> Tensor:
        return logits.softmax(1)

    def forward(self, image: Tensor) -> Tensor:
        return self.finish(self.raw(image), image)


class Classification:
    metric = "top1"
    labelled = True
    inputs: ClassVar[dict[str, Role]] = {"image": "image"}
    outputs: ClassVar[dict[str, Role]] = {"scores": "scores"}

    def graph(self, model: Model) -> nn.Module:
        return Classifier(model)

    def check_size(self, size: Size) -> None:
        if min(size) < 32:
            raise InputError(f"a classifier needs at least 32 pixels a side, not {min(size)}")

    def example(
        self, photo: Image.Image, about: About, size: Size, random: np.random.Generator
    ) -> tuple[Tensor, ...]:
        return (torch.from_numpy(centre_crop(photo, size, about.crop_fraction)),)

    def augment(
        self, photo: Image.Image, size: Size, random: np.random.Generator, min_crop: float
    ) -> tuple[Tensor, ...]:
        return (torch.from_numpy(random_crop(photo, size, random, min_crop)),)

    def loss(
        self, raw: Tensor, inputs: Sequence[Tensor], labels: Tensor, options: LossOptions
    ) -> Tensor:
        return functional.cross_entropy(raw, labels, label_smoothing=options.label_smoothing)

    def score(self, inputs: Sequence[Tensor], output: Tensor, labels: Tensor) -> Tensor:
        return (output.argmax(1) == labels).float()
