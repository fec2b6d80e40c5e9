from typing import Annotated

from typer import Option

from edgeattn.cli.options import BundleArgument, Json, Targets
from edgeattn.cli.printing import print_json, print_rows
from edgeattn.errors import InputError, VerificationError


def bench(
    bundle: BundleArgument,
    device: Annotated[str, Option(help="Where to measure: host.")] = "host",
    targets: Targets = None,
    threads: Annotated[int, Option(min=1, max=256)] = 1,
    warmup: Annotated[int, Option(min=0, help="Untimed runs after the first.")] = 5,
    runs: Annotated[
        int | None, Option(min=1, help="Timed runs. Default: two seconds' worth.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure latency, load time and memory."""
    from edgeattn.bundle import load_bundle

    if device != "host":
        raise InputError(f"unknown device {device!r}: this release measures on the host")
    rows = load_bundle(bundle).benchmark(targets, threads=threads, warmup=warmup, runs=runs)
    if as_json:
        print_json(rows)
    else:
        print_rows(rows)
    if wrong := [row.file for row in rows if not row.verified]:
        raise VerificationError(f"{bundle}: the golden output did not match for {', '.join(wrong)}")
