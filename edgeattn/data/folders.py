"""Finding the photos, classes and splits in a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize
from zlib import crc32

from edgeattn.errors import InputError
from edgeattn.images import is_picture

_SPLITS = {"train": ("train", "training"), "val": ("val", "valid", "validation", "test")}
HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Sample:
    path: Path
    label: str = ""


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_litter(path.name))


def find_photos(folder: Path) -> list[Path]:
    """Every picture under `folder`, in a stable order. Links are followed, but not in circles."""
    photos: list[Path] = []
    seen = set()
    _subfolders(folder)
    for parent, children, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        children[:] = sorted(
            name
            for name in children
            if not _is_litter(name) and os.path.realpath(Path(parent, name)) not in seen
        )
        paths = (Path(parent, name) for name in sorted(names) if not _is_litter(name))
        photos += filter(is_picture, paths)
    if not photos:
        raise InputError(f"{folder}: holds no pictures")
    return photos


def find_split(folder: Path, split: str) -> Path | None:
    children = {path.name.lower(): path for path in _subfolders(folder)}
    if split == "val" and not children.keys() & {*_SPLITS["train"], *_SPLITS["val"][:3]}:
        # On its own, a folder called `test` is more likely a class than a split.
        return None
    return next((children[name] for name in _SPLITS[split] if name in children), None)


def find_samples(folder: Path, labelled: bool) -> list[Sample]:
    if not labelled:
        return [Sample(path) for path in find_photos(folder)]
    classes = _subfolders(folder)
    if not classes:
        raise InputError(f"{folder}: expected one folder of photos per class, and found none")
    # macOS spells accents in file names differently from everyone else.
    return [
        Sample(p, normalize("NFC", group.name)) for group in classes for p in find_photos(group)
    ]


def evaluation_samples(folder: Path, labelled: bool) -> list[Sample]:
    """The validation split, or every photo if there is none."""
    return find_samples(
        find_split(folder, "val") or find_split(folder, "train") or folder, labelled
    )


def _hold_out(samples: Sequence[Sample], root: Path) -> set[Sample]:
    """A fixed share of each class, picked by name so that it is the same on every machine."""
    classes: dict[str, list[Sample]] = {}
    for sample in sorted(
        samples, key=lambda s: crc32(os.fsencode(s.path.relative_to(root).as_posix()))
    ):
        classes.setdefault(sample.label, []).append(sample)
    counts = {label: max(1, round(len(group) * HELD_OUT_SHARE)) for label, group in classes.items()}
    return {s for label, group in classes.items() if len(group) > 1 for s in group[: counts[label]]}


def training_samples(folder: Path, labelled: bool) -> tuple[list[Sample], list[Sample]]:
    """Training and validation photos. Without a validation split, a share is held out."""
    train_root, val_root = find_split(folder, "train"), find_split(folder, "val")
    if val_root and not train_root:
        raise InputError(f"{folder}: has {val_root.name}/ but no train/")
    train = find_samples(train_root or folder, labelled)
    if val_root:
        return train, find_samples(val_root, labelled)
    held_out = _hold_out(train, train_root or folder)
    if not held_out:
        raise InputError(f"{folder}: too few photos to hold any out for validation")
    return [s for s in train if s not in held_out], [s for s in train if s in held_out]
