"""Timing a call, and summing up the times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from edgeattn.runtime.machine import thermal_state

# With no count given, a model is timed for this long, within these counts.
_SECONDS, _MIN_RUNS, _MAX_RUNS = 2.0, 10, 10_000
# A sustained run keeps about this many of its times, evenly spaced, for the percentiles.
_KEPT_TIMES = 200_000


def summarise(times_ms: Sequence[float]) -> dict[str, float]:
    """A row's figures. Percentiles interpolate linearly between the sorted times."""
    spread = np.percentile(times_ms, [0, 50, 90, 95, 100]).tolist()
    figures = dict(zip(("min_ms", "p50_ms", "p90_ms", "p95_ms", "max_ms"), spread))
    return {**figures, "mean_ms": float(np.mean(times_ms)), "runs": len(times_ms)}


def _sustain(run: Callable[[], float], seconds: float, window_s: float) -> dict[str, Any]:
    kept: list[float] = []
    windows, timeline, stride = [], [], 0
    start, elapsed = perf_counter(), 0.0
    while elapsed < seconds:
        end, times = start + min(seconds, (elapsed // window_s + 1) * window_s), [run()]
        while perf_counter() < end:
            times.append(run())
        elapsed = perf_counter() - start
        stride = stride or 1 + int(len(times) * seconds / elapsed / _KEPT_TIMES)
        kept += times[::stride]
        windows.append(summarise(times))
        timeline.append({"seconds": elapsed, "p50_ms": windows[-1]["p50_ms"], **thermal_state()})
    runs = sum(window["runs"] for window in windows)
    return {
        **summarise(kept),
        "min_ms": min(window["min_ms"] for window in windows),
        "max_ms": max(window["max_ms"] for window in windows),
        "mean_ms": sum(window["mean_ms"] * window["runs"] for window in windows) / runs,
        "runs": runs,
        "timeline": timeline,
    }


def time_runs(
    run: Callable[[], float],
    warmup: int,
    runs: int | None,
    sustain_s: float | None = None,
    window_s: float = 1.0,
) -> dict[str, Any]:
    """A row's timing fields. `run` runs the model once, and gives the milliseconds it took."""
    first_ms = run()
    typical_ms = min([first_ms, *(run() for _ in range(warmup))])
    if sustain_s:
        return {"first_run_ms": first_ms, **_sustain(run, sustain_s, window_s)}
    runs = runs or min(max(_MIN_RUNS, int(1000 * _SECONDS / max(typical_ms, 1e-6))), _MAX_RUNS)
    return {"first_run_ms": first_ms, **summarise([run() for _ in range(runs)])}
