"""Times one file of a bundle, in a process of its own so that load time and memory are its own.

python -m edgeattn.runtime.measure BUNDLE FILE THREADS WARMUP RUNS RESULT.json
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from edgeattn.manifest import read_manifest
from edgeattn.runtime.golden import read_tensors, replay
from edgeattn.runtime.session import open_session

# With no count given, a model is timed for this long, but at least this many times.
_SECONDS, _MIN_RUNS = 2.0, 10


def _memory_mb(field: str) -> float | None:
    """Only Linux reports a peak that starts afresh in each process."""
    if sys.platform != "linux":
        return None
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def measure(folder: Path, name: str, threads: int, warmup: int, runs: int) -> dict[str, Any]:
    variants = read_manifest(folder).variants
    variant, file = next((v, f) for v in variants for f in v.files if f.file.path == name)
    inputs = read_tensors(folder, variant.golden[0].inputs, variant.signature.inputs)
    import_module(f"edgeattn.runtime.{file.target}")
    before, start = _memory_mb("VmRSS"), perf_counter()
    session = open_session(folder / name, file.target, variant.signature, threads)
    load_ms = 1000 * (perf_counter() - start)

    def timed() -> float:
        start = perf_counter()
        session.runner.run(inputs)
        return 1000 * (perf_counter() - start)

    result = {"runtime": session.runner.runtime, "backend": session.runner.backend, "runs": 0}
    # A replay's speed says nothing about Core ML's.
    if session.runner.method == "ran":
        first_ms = timed()
        typical_ms = min([first_ms, *(timed() for _ in range(warmup))])
        runs = runs or max(_MIN_RUNS, min(10_000, int(1000 * _SECONDS / typical_ms)))
        p50, p90 = np.percentile([timed() for _ in range(runs)], [50, 90])
        peak = _memory_mb("VmHWM")
        result |= {
            "load_ms": load_ms,
            "first_run_ms": first_ms,
            "p50_ms": p50,
            "p90_ms": p90,
            "runs": runs,
            "threads": None if file.target == "coreml" else threads,
            "peak_memory_mb": None if peak is None or before is None else peak - before,
        }
    return result | {"verified": all(c.passed for c in replay(folder, variant, file, session))}


if __name__ == "__main__":
    bundle, model_file, *counts, destination = sys.argv[1:]
    Path(destination).write_text(json.dumps(measure(Path(bundle), model_file, *map(int, counts))))
