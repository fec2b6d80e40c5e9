"""Task models that export in seconds: python -m tests.tiny_models classifier|inpainter OUT"""

import sys
from pathlib import Path

import torch
from torch import nn

from edgeattn.deploy.photo_inputs import subject_of
from edgeattn.deploy.pipeline import Job, export_bundle
from edgeattn.layers import CoordAttention, FourierUnit
from edgeattn.manifest import About
from edgeattn.models.card import Card, Model
from edgeattn.targets import choose_targets
from tests.support import LABELS


def classifier():
    # Its head sees each quarter of the picture, so a turned or mirrored photo scores otherwise.
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), CoordAttention(8), nn.AvgPool2d((12, 16)),
        nn.Flatten(), nn.Linear(32, len(LABELS)),
    )  # fmt: skip
    nn.init.normal_(network[-1].weight, std=2)
    return network, About("tiny <b>classifier", "classification", LABELS, 0.875), [(48, 64)]


def inpainter():
    network = nn.Sequential(
        nn.Conv2d(4, 8, 5, 1, 2), nn.ReLU(), FourierUnit(8), nn.Conv2d(8, 3, 5, 1, 2), nn.Sigmoid()
    )
    nn.init.normal_(network[-2].weight, std=0.5)
    return network, About("tiny inpainter", "inpainting"), [(32, 32), (48, 64)]


if __name__ == "__main__":
    torch.manual_seed(0)
    network, about, sizes = {"classifier": classifier, "inpainter": inpainter}[sys.argv[1]]()
    model = Model(network.eval(), Card("tiny", about, sizes[0]))
    job = Job(*subject_of(model, sizes, None), choose_targets(None))
    export_bundle(job, Path(sys.argv[2]), print)
