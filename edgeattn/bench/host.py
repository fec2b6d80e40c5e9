"""Latency on the machine that runs edgeattn."""

import json
import platform
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeattn.bench.rows import Row
from edgeattn.errors import ConversionError
from edgeattn.manifest import ModelFile
from edgeattn.records import parse_record
from edgeattn.targets import Precision


def chip_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def measure_on_host(
    folder: Path, file: ModelFile, precision: Precision, threads: int, warmup: int, runs: int | None
) -> Row:
    path = file.file.locate(folder)
    with TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        arguments = [folder.resolve(), file.file.path, threads, warmup, runs or 0, result]
        # -P: a script in the working folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "edgeattn.runtime.measure", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise ConversionError(f"{path}: cannot be timed: {cause}")
        measured = json.loads(result.read_text())
    known = {
        "device": "host", "chip": chip_name(), "target": file.target, "file": file.file.path,
        "sha256": file.file.sha256, "precision": precision,
    }  # fmt: skip
    return parse_record(Row, known | measured, path)
