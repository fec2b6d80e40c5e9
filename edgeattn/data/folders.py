"""Finding the photos, classes and splits in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from edgeattn.data.samples import Sample, Samples, Split, UnlabelledError
from edgeattn.data.text_files import class_name
from edgeattn.errors import InputError
from edgeattn.images import is_picture

SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "test"),
}


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_litter(path.name))


def subfolder(folder: Path, *names: str) -> Path | None:
    """The first of these that exists, in any letter case."""
    children = {path.name.lower(): path for path in _subfolders(folder)}
    return next((children[name.lower()] for name in names if name.lower() in children), None)


def _walk(folder: Path) -> Iterator[Path]:
    """Every file under `folder`, in a stable order. Links are followed, but not in circles."""
    seen = set()
    _subfolders(folder)
    for parent, children, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        children[:] = sorted(
            name
            for name in children
            if not _is_litter(name) and os.path.realpath(Path(parent, name)) not in seen
        )
        yield from (Path(parent, name) for name in sorted(names) if not _is_litter(name))


def find_files(folder: Path, suffix: str) -> list[Path]:
    return [path for path in _walk(folder) if path.suffix.lower() == suffix]


def find_photos(folder: Path) -> list[Path]:
    if not (photos := list(filter(is_picture, _walk(folder)))):
        raise InputError(f"{folder}: holds no pictures")
    return photos


def find_split(folder: Path, split: Split) -> Path | None:
    if split == "val" and not subfolder(folder, *SPLIT_NAMES["train"], *SPLIT_NAMES["val"][:3]):
        # On its own, a folder called `test` is more likely a class than a split.
        return None
    return subfolder(folder, *SPLIT_NAMES[split])


def _split_or_all(folder: Path, split: Split) -> Path | None:
    has_splits = any(find_split(folder, name) for name in SPLIT_NAMES)
    return find_split(folder, split) if has_splits or split == "val" else folder


def find_unlabelled(folder: Path, split: Split) -> Samples | None:
    root = _split_or_all(folder, split)
    return None if root is None else Samples([Sample(path) for path in find_photos(root)])


def find_classes(folder: Path, split: Split) -> Samples | None:
    if (root := _split_or_all(folder, split)) is None:
        return None
    if not (classes := _subfolders(root)):
        raise UnlabelledError(f"{root}: expected one folder of photos per class, and found none")
    items = [Sample(p, class_name(group.name)) for group in classes for p in find_photos(group)]
    return Samples(items, tuple(sorted({sample.label for sample in items})))
