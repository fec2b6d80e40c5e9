"""One training step of each of our layers, beside its paper form.

python -m benchmarks.training_speed
"""

from functools import partial
from statistics import median
from timeit import timeit

import torch

from benchmarks.paper_forms import in_paper_form
from benchmarks.results import write_results
from edgeattn import layers

CASES = [
    (layers.CoordAttention, 144, 56),
    (layers.CoordAttention, 576, 14),
    (layers.DctAttention, 144, 56),
    (layers.DctAttention, 576, 14),
    (partial(layers.DctAttention, size=28), 512, 28),
    (layers.FourierUnit, 32, 56),
    (layers.FourierUnit, 192, 32),
]


def step(layer, x, gradient):
    layer(x).backward(gradient)
    x.grad = None


def main():
    torch.set_num_threads(1)
    rows = []
    for build, channels, side in CASES:
        ours = build(channels)
        paper = in_paper_form(ours)
        for layout in (torch.channels_last, torch.contiguous_format):
            x, gradient = (
                torch.randn(8, channels, side, side).contiguous(memory_format=layout)
                for _ in range(2)
            )
            steps = [partial(step, layer, x.requires_grad_(), gradient) for layer in (ours, paper)]
            rounds = [[1000 * timeit(run, number=1) for run in steps] for _ in range(11)]
            ms, paper_ms = map(median, zip(*rounds, strict=True))
            rows.append(
                {
                    "layer": type(ours).__name__,
                    "shape": list(x.shape),
                    "channels_last": layout is torch.channels_last,
                    "ms": ms,
                    "paper_ms": paper_ms,
                }
            )
            print(rows[-1], flush=True)
    write_results("training_speed", rows)


if __name__ == "__main__":
    main()
