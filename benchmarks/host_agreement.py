"""Whether `edgeattn bench` agrees with LiteRT's own `litert-benchmark` on this machine.

python -m benchmarks.host_agreement [BUNDLE...] [--threads N] [--rounds N] [--save]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import edgeattn
from benchmarks.results import write_results
from edgeattn.models.catalog import SHIPPED

TOLERANCE = 0.10


def litert_benchmark_ms(path, threads, runs):
    with TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        options = {"model": path, "num_threads": threads, "num_runs": runs, "result_json": result}
        flags = [f"--{name}={value}" for name, value in options.items()]
        tool = Path(sys.executable).with_name("litert-benchmark")
        subprocess.run([tool, *flags], check=True, capture_output=True)
        return json.loads(result.read_text())["latency"]["median_ms"]


def compare(folder, threads, rounds):
    """The two take turns, with the same number of runs, so a drifting clock slows them alike."""
    bundle, times = edgeattn.load_bundle(folder), {}
    for _ in range(rounds):
        for row in bundle.measure("litert", threads=threads, record=False):
            theirs = litert_benchmark_ms(bundle.path / row.file, threads, row.runs)
            times.setdefault(row.file, []).append((row.p50_ms, theirs))
    for file, pairs in times.items():
        ours, theirs = map(median, zip(*pairs, strict=True))
        yield {
            "model": bundle.manifest.model.name, "precision": bundle.manifest.precision,
            "file": file, "threads": threads, "edgeattn_ms": ours, "litert_benchmark_ms": theirs,
            "difference": ours / theirs - 1,
        }  # fmt: skip


def export_shipped(scratch):
    for name in SHIPPED:
        export = ["export", name, "--target", "litert", "--out", Path(scratch, name)]
        subprocess.run([sys.executable, "-m", "edgeattn", *export], check=True, stdout=sys.stderr)
    return [Path(scratch, name) for name in SHIPPED]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundles", nargs="*", type=Path, help="default: the shipped models")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--save", action="store_true", help="keep them in benchmarks/results")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folders = options.bundles or export_shipped(scratch)
        rows = [row for f in folders for row in compare(f, options.threads, options.rounds)]
    for row in rows:
        print(
            "{model} {precision} {file}: {edgeattn_ms:.2f} ms, against litert-benchmark's "
            "{litert_benchmark_ms:.2f} ms ({difference:+.1%})".format(**row)
        )
    if options.save:
        write_results("host_agreement", rows)
    if any(abs(row["difference"]) > TOLERANCE for row in rows):
        sys.exit(f"they differ by more than {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
