"""Every kind of attention on one small ResNet, with one recipe and three seeds.

python -m benchmarks.attention train DATA    # resumable
python -m benchmarks.attention measure DATA  # exports, times, and writes the results
"""

import sys
from functools import partial
from pathlib import Path

import torch

from benchmarks.files import CACHE
from edgeattn.layers import CoordAttention, DctAttention
from edgeattn.models.attention import attention_block
from edgeattn.models.resnet import FcaBlock, FfcResNet, ResNet, Shape
from edgeattn.training import loop
from edgeattn.training.planning import Request, plan_runs

RESNET18, WIDTH, SEEDS = Shape((2, 2, 2, 2), bottleneck=False), 0.25, (0, 1, 2)
RECIPE = {"epochs": 5, "size": (64, 64), "batch_size": 32, "optimizer": "muon", "learning_rate": 4e-3, "warmup_epochs": 0.25, "min_crop": 0.5}  # fmt: skip

BLOCKS = {
    "none": lambda channels: torch.nn.Identity(),
    **{kind: partial(attention_block, kind, frequencies="top16") for kind in ("se", "eca", "cbam")},
    "coordinate": CoordAttention,
    "dct": DctAttention,
    "coordinate, hard gates": partial(CoordAttention, hard_gates=True),
    "dct, hard gates": partial(DctAttention, hard_gates=True),
}
KINDS = [*list(BLOCKS)[:6], "ffc", "ffc, despiked", *list(BLOCKS)[6:]]


def build(num_classes, kind):
    """Attention follows each residual branch's last BatchNorm; FFC replaces the convs."""
    if kind.startswith("ffc"):
        return FfcResNet(RESNET18, num_classes=num_classes, width=WIDTH, despike="despiked" in kind)

    def block(plan):
        made = FcaBlock(plan, "top16")
        made.att = BLOCKS[kind](plan.shortcut.target)
        return made

    return ResNet(RESNET18, block, num_classes, WIDTH)


def run_folder(kind, seed):
    return CACHE / "attention" / f"{kind} {seed}"


def train(data):
    for kind in KINDS:
        for seed in SEEDS:
            flags = RECIPE | {"seed": seed, "options": {"kind": kind}}
            (run,) = plan_runs(
                Request(f"{__file__}:build", data, run_folder(kind, seed), flags=flags)
            )
            print(kind, seed, loop.train(run), flush=True)


if __name__ == "__main__":
    {"train": train}[sys.argv[1]](Path(sys.argv[2]))
