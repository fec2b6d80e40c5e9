"""Export jobs for models that have a task, and so take photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgeattn.data.folders import find_photos, find_split
from edgeattn.deploy.pipeline import Shaped
from edgeattn.images import Size, read_photo
from edgeattn.models.card import Card, Model
from edgeattn.samples import sample_photos
from edgeattn.tasks import TASKS

VERIFY_PHOTOS = 16


@dataclass(frozen=True)
class PhotoInputs:
    """A task's inputs for each photo, read as they are needed."""

    card: Card
    size: Size
    photos: Sequence[Path]

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        task = TASKS[self.card.about.task]
        for index, path in enumerate(self.photos):
            random = np.random.default_rng(index)
            example = task.example(read_photo(path).rgb, self.card.about, self.size, random)
            yield tuple(x[None] for x in example)


def shaped_inputs(card: Card, size: Size, data: Path | None) -> Shaped:
    TASKS[card.about.task].check_size(size)
    photos = sample_photos()
    if data is not None:
        found = find_photos(find_split(data, "train") or data)
        photos = [found[i] for i in np.random.default_rng(0).permutation(len(found))]
    verify = PhotoInputs(card, size, photos[:VERIFY_PHOTOS])
    return Shaped(next(iter(verify)), verify)


@torch.no_grad()
def settle_statistics(model: Model, size: Size) -> None:
    """Give an untrained network BatchNorm statistics, so that its outputs follow its input."""
    graph = TASKS[model.card.about.task].graph(model).eval()
    batch = [torch.cat(xs) for xs in zip(*PhotoInputs(model.card, size, sample_photos()), strict=True)]
    for module in graph.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
    graph(*batch)
    graph.eval()
