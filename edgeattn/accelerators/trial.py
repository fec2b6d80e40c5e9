"""One file on one back end. It runs in a process of its own, since drivers crash and hang.

python -m edgeattn.accelerators.trial BUNDLE FILE BACKEND FOLDER
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from edgeattn.accelerators.finding import FAILURE, LOG, RESULT, Finding
from edgeattn.errors import first_line
from edgeattn.manifest import read_manifest
from edgeattn.parity import describe_failures, eased_for_accelerator, worst_snr_db
from edgeattn.runtime.golden import replay
from edgeattn.runtime.session import Runner, Session


def _try(bundle: Path, name: str, backend: str, folder: Path) -> None:
    def report(finding: Finding) -> None:
        (folder / RESULT).write_text(json.dumps(asdict(finding)))

    manifest = read_manifest(bundle)
    variant, file = next((v, f) for v in manifest.variants for f in v.files if f.file.path == name)
    load = import_module(f"edgeattn.accelerators.{backend}").load
    finding, run = load(bundle / name, variant.signature, folder / LOG)
    # The placement is known long before an emulator has finished.
    report(finding)
    if run is None:
        return
    session = Session(bundle / name, variant.signature, cast(Runner, SimpleNamespace(run=run)))
    checks = eased_for_accelerator(replay(bundle, variant, file, session))
    failures = describe_failures(checks)
    # Untrained networks amplify fp16 rounding without bound.
    judged = manifest.accuracy_checks and not manifest.model.untrained
    report(
        replace(
            finding,
            snr_db=worst_snr_db(checks),
            matches=not failures if judged else None,
            note=failures if judged else "numbers are not judged for this bundle",
        )
    )


def main(arguments: Sequence[str]) -> None:
    bundle, name, backend, folder = arguments
    try:
        _try(Path(bundle), name, backend, Path(folder))
    except Exception as error:
        Path(folder, FAILURE).write_text(first_line(error), encoding="utf-8")
        raise


if __name__ == "__main__":
    main(sys.argv[1:])
