from pathlib import Path
from typing import Annotated

from typer import Option

from edgeattn.cli.options import (
    Data,
    Json,
    ModelArgument,
    Pretrained,
    SizeOption,
    Weights,
    parse_size,
)
from edgeattn.cli.printing import print_json, print_table


def frequencies(
    model: ModelArgument,
    data: Data,
    out: Annotated[Path, Option(help="A folder for the chosen set and its pictures.")],
    weights: Weights = None,
    pretrained: Pretrained = False,
    size: SizeOption = None,
    as_json: Json = False,
) -> None:
    """Choose DCT attention's frequencies for your photos, by FcaNet's two steps."""
    from edgeattn.models.catalog import CATALOG
    from edgeattn.models.sources import open_task_model
    from edgeattn.training.frequency_report import write_selection
    from edgeattn.training.frequency_selection import select_frequencies

    # Random features would rank nothing, so a bare name means its ImageNet weights.
    opened = open_task_model(model, weights, pretrained or (model in CATALOG and weights is None))
    selection = select_frequencies(opened, data, parse_size(size) if size else opened.card.size)
    path = write_selection(selection, out)
    if as_json:
        print_json(selection)
        return
    rows = ([str(t.count), f"{t.loss:.4f}", f"{t.top1:.4f}"] for t in selection.trials)
    print_table(["best frequencies", "validation loss", "top1"], rows)
    print(f"Chose {len(selection.frequencies)}. Train with: --frequencies {path}")
