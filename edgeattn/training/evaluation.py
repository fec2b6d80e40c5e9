"""One way of scoring, for networks in training, checkpoints and exported files alike."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from edgeattn.data.folders import evaluation_samples
from edgeattn.images import Size
from edgeattn.manifest import About
from edgeattn.models.card import Model
from edgeattn.runtime import Session
from edgeattn.tasks import TASKS
from edgeattn.training.batches import Photos

# Small enough for any model's activations, at any size, to fit in memory.
_PIXELS_PER_BATCH = 16 * 224 * 224

Predict = Callable[..., Any]


@torch.no_grad()
def _score_sum(
    predict: Predict,
    photos: Photos,
    share: slice = slice(None),
    device: torch.device | None = None,
    workers: int = 0,
) -> Tensor:
    """The task's metric summed over a share of the photos, and their count."""
    task, indices = TASKS[photos.about.task], range(len(photos))[share]
    step = max(1, _PIXELS_PER_BATCH // (photos.size[0] * photos.size[1]))
    keys = [(0, indices[start : start + step]) for start in range(0, len(indices), step)]
    total = 0.0
    for batch in photos.batches(keys, workers):
        batch = batch.to(device or torch.device("cpu"))
        total += float(task.score(batch.inputs, predict(*batch.inputs), batch.labels).sum())
    return torch.tensor([total, len(indices)], device=device)


def _summary(photos: Photos, sums: Tensor) -> dict[str, float]:
    total, count = sums.tolist()
    return {TASKS[photos.about.task].metric: total / count, "images": round(count)}


def make_accelerator(mixed_precision: str = "no") -> Accelerator:
    cuda = torch.cuda.is_available()
    if mixed_precision == "auto":
        mixed_precision = (
            "no" if not cuda else "bf16" if torch.cuda.is_bf16_supported(False) else "fp16"
        )
    # Without `cpu`, accelerate would run torchrun's CPU processes as so many separate jobs.
    several = int(os.environ.get("WORLD_SIZE", "1")) > 1
    return Accelerator(cpu=several and not cuda, mixed_precision=mixed_precision)


def evaluate(
    accelerator: Accelerator, graph: nn.Module, photos: Photos, workers: int = 0
) -> dict[str, float]:
    """Each process scores its own share, unpadded, so every photo counts once."""
    share = slice(accelerator.process_index, None, accelerator.num_processes)
    sums = _score_sum(
        graph.to(accelerator.device).eval(), photos, share, accelerator.device, workers
    )
    return _summary(photos, accelerator.reduce(sums, "sum"))


def _validation_photos(about: About, size: Size, data: Path) -> Photos:
    task = TASKS[about.task]
    task.check_size(size)
    return Photos(evaluation_samples(data, task.labelled), about, size)


def evaluate_model(model: Model, data: Path, size: Size | None = None) -> dict[str, float] | None:
    """Under torchrun, the first process gets the result and the others None."""
    photos = _validation_photos(model.card.about, size or model.card.size, data)
    accelerator = make_accelerator()
    metrics = evaluate(accelerator, TASKS[photos.about.task].graph(model), photos)
    accelerator.end_training()
    return metrics if accelerator.is_main_process else None


def evaluate_file(session: Session, about: About, data: Path) -> dict[str, float]:
    def predict(*inputs: Tensor) -> Tensor:
        items = zip(*(x.numpy()[:, None] for x in inputs), strict=True)
        return torch.from_numpy(np.concatenate([session.run(item)[0] for item in items]))

    photos = _validation_photos(about, session.signature.size, data)
    return _summary(photos, _score_sum(predict, photos))
