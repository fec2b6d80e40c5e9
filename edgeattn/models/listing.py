"""The catalog, as `edgeattn models` shows it."""

from dataclasses import dataclass

import torch
from torch import nn

from edgeattn.models.catalog import CATALOG, HEADS, SHIPPED, find_entry
from edgeattn.models.factory import load_model


@dataclass(frozen=True)
class Listed:
    name: str
    task: str
    parameters: int
    weights: str | None
    summary: str


def _count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def list_models() -> list[Listed]:
    listed = []
    for name in (*CATALOG, *(f"{head}_mobilenetv2_ca" for head in HEADS)):
        entry = find_entry(name)
        with torch.device("meta"):
            parameters = _count(entry.build())
        weights = "--pretrained" if entry.timm_backbone else None
        listed.append(Listed(name, entry.task, parameters, weights, entry.summary))
    for name in SHIPPED:
        model = load_model(name)
        summary = f"{model.card.architecture}, trained on flower photos"
        listed.append(
            Listed(name, str(model.card.about.task), _count(model.network), "shipped", summary)
        )
    return listed
