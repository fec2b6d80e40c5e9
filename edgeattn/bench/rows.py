"""The result of timing one file on one device."""

from dataclasses import dataclass

from edgeattn.targets import Precision, Target


@dataclass(frozen=True)
class Row:
    """Whatever a device cannot observe is None."""

    device: str
    chip: str | None
    target: Target
    file: str
    sha256: str
    precision: Precision
    runtime: str
    backend: str
    threads: int | None
    load_ms: float | None
    first_run_ms: float | None
    p50_ms: float | None
    p90_ms: float | None
    runs: int
    peak_memory_mb: float | None
    verified: bool
