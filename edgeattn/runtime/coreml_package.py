"""Opening a Core ML package, whatever its path looks like."""

from os.path import expandvars
from pathlib import Path
from typing import Any

import coremltools


def open_package(path: Path, **options: Any) -> Any:
    """An `MLModel`, with its options."""
    name = str(path.absolute())
    if expandvars(name) == name:
        return coremltools.models.MLModel(name, **options)
    # coremltools would expand the "$NAME" in it. From a specification, it works on a copy.
    weights = str(path / "Data/com.apple.CoreML/weights")
    spec = coremltools.utils.load_spec(name)
    return coremltools.models.MLModel(spec, weights_dir=weights, **options)
