from pathlib import Path
from typing import Annotated

from typer import Option

from edgeattn.cli.options import BundleArgument, Json, Targets
from edgeattn.cli.printing import parity, print_json, print_table


def verify(
    bundle: BundleArgument,
    targets: Targets = None,
    plot: Annotated[
        Path | None, Option(help="Draw an int8 bundle's per-layer error into this picture.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a bundle's files against their hashes and golden outputs."""
    from edgeattn.bundle import load_bundle

    loaded = load_bundle(bundle)
    if plot is not None:
        from edgeattn.layer_errors import draw_layer_errors

        draw_layer_errors(loaded.manifest, plot)
    results = loaded.verify(targets)
    if as_json:
        print_json(results)
        return
    verdict = "ok" if loaded.manifest.accuracy_checks else "runs; exported without accuracy checks"
    rows = ([r.file, r.target, parity(r.snr_db), r.method, verdict] for r in results)
    print_table(["file", "target", "parity", "checked", ""], rows)
