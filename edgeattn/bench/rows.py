"""The result of timing one file on one back end of one device. docs/devices.md has each field."""

import math
from dataclasses import dataclass, fields
from typing import Literal

from edgeattn.records import parse_record
from edgeattn.targets import Precision, Target

Device = Literal["host", "browser", "android", "ios", "ssh"]

MAX_TEXT = 1000
MAX_WINDOWS = 720


def _check_values(record: "Row | Window") -> None:
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, str):
            if len(value) > MAX_TEXT:
                raise ValueError(f"{field.name} is longer than {MAX_TEXT} characters")
            if any("\ud800" <= character <= "\udfff" for character in value):
                raise ValueError(f"{field.name} is not valid Unicode")
        elif isinstance(value, int | float):
            lowest = -math.inf if field.name in ("snr_db", "temperature_c") else 0
            if not (lowest <= value and abs(value) < 1e12):
                raise ValueError(f"{field.name} is out of range: {value!r:.30}")


@dataclass(frozen=True)
class Window:
    """One stretch of a sustained run, which ended `seconds` after the run began."""

    seconds: float
    p50_ms: float
    thermal: str | None = None
    temperature_c: float | None = None

    def __post_init__(self) -> None:
        _check_values(self)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Whatever a device cannot observe is None. A file that did not run has 0 runs and a note."""

    device: Device
    device_name: str | None = None
    chip: str | None = None
    os: str | None = None
    target: Target
    file: str
    sha256: str
    precision: Precision
    runtime: str
    backend: str
    threads: int | None = None
    load_ms: float | None = None
    first_run_ms: float | None = None
    min_ms: float | None = None
    p50_ms: float | None = None
    p90_ms: float | None = None
    p95_ms: float | None = None
    max_ms: float | None = None
    mean_ms: float | None = None
    runs: int = 0
    peak_memory_mb: float | None = None
    # True if a GPU or NPU was seen to run the model; False on a CPU, asked for or fallen back to.
    accelerated: bool | None = None
    # Whether the golden output matched on that device, and its worst output's SNR.
    verified: bool | None = None
    snr_db: float | None = None
    # As the timing ended, in the platform's own word.
    thermal: str | None = None
    temperature_c: float | None = None
    timeline: tuple[Window, ...] = ()
    note: str | None = None
    # UTC, in ISO 8601. Set when the row is recorded, since a device's clock may be wrong.
    measured_at: str | None = None

    def __post_init__(self) -> None:
        _check_values(self)
        if len(self.timeline) > MAX_WINDOWS:
            raise ValueError(f"timeline has more than {MAX_WINDOWS} windows")
        spread = [self.min_ms, self.p50_ms, self.p90_ms, self.p95_ms, self.max_ms]
        if (known := [ms for ms in spread if ms is not None]) != sorted(known):
            raise ValueError("min_ms, p50_ms, p90_ms, p95_ms and max_ms are out of order")


def parse_row(values: object, source: object) -> Row:
    """A row from a device's JSON, with every type and bound checked. Errors name `source`."""
    return parse_record(Row, values, source)
