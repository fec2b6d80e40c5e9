"""Timing a call, and summing up the times."""

from collections.abc import Sequence

import numpy as np


def summarise(times_ms: Sequence[float]) -> dict[str, float]:
    """A row's figures. Percentiles interpolate linearly between the sorted times."""
    spread = np.percentile(times_ms, [0, 50, 90, 95, 100]).tolist()
    figures = dict(zip(("min_ms", "p50_ms", "p90_ms", "p95_ms", "max_ms"), spread, strict=True))
    return figures | {"mean_ms": float(np.mean(times_ms)), "runs": len(times_ms)}
