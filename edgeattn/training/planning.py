"""From a model's name and a folder to a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from edgeattn.data.folders import training_samples
from edgeattn.errors import InputError
from edgeattn.manifest import About
from edgeattn.models.attention import ATTENTION_GATES
from edgeattn.models.backbone import Backbone
from edgeattn.models.card import Model
from edgeattn.models.catalog import CATALOG
from edgeattn.models.factory import CUSTOM, build_network
from edgeattn.models.sources import open_for_training, task_of
from edgeattn.tasks import TASKS
from edgeattn.training.loop import Run
from edgeattn.training.recipe import make_recipe


def _with_classes(model: Model, labels: tuple[str, ...]) -> tuple[Model, list[torch.nn.Module]]:
    """The model with a new classifier if its classes differ, and that classifier."""
    card, network = model.card, model.network
    if not isinstance(network, Backbone) or card.architecture == CUSTOM:
        return model, []
    if set(card.about.labels) == set(labels):
        return model, []
    options = card.options | {"num_classes": len(labels)}
    fresh = build_network(card.architecture, options)
    assert isinstance(fresh, Backbone)
    head = next(name for name, module in network.named_modules() if module is network.head())
    setattr(network, head, fresh.head())
    about = replace(card.about, labels=labels)
    return Model(network, replace(card, about=about, options=options)), [fresh.head()]


def plan_run(
    source: str, data: Path, out: Path, weights: Path | None, pretrained: bool,
    recipe_source: str | None, flags: dict[str, Any], workers: int | None = None,
) -> Run:  # fmt: skip
    task_name = task_of(source)
    task = TASKS[task_name]
    train, val = training_samples(data, task.labelled)
    labels = tuple(sorted({sample.label for sample in train})) if task.labelled else ()
    if len(labels) == 1:
        raise InputError(f"{data}: has the one class {labels[0]!r}; a classifier needs two or more")

    trained = pretrained or weights is not None or not (source in CATALOG or ".py:" in source)
    default = "inpaint" if task_name == "inpainting" else "finetune" if trained else "scratch"
    recipe = make_recipe(default, recipe_source, flags)
    task.check_size(recipe.size)

    torch.manual_seed(recipe.seed)
    model, new = _with_classes(open_for_training(source, weights, pretrained, labels, recipe.options), labels)
    if pretrained:
        new += [module for module in model.network.modules() if type(module) in ATTENTION_GATES]
    fresh = {id(parameter) for module in new for parameter in module.parameters()}
    names = {name for name, parameter in model.network.named_parameters() if id(parameter) in fresh}

    old = model.card.about
    about = About(model.card.architecture, task_name, old.labels, old.crop_fraction)
    model = Model(model.network, replace(model.card, about=about, size=recipe.size))
    start = "pretrained" if pretrained else Path(weights or source).name if trained else "random"
    return Run(model, recipe, train, val, out, start, names, workers)
