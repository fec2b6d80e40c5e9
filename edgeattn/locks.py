"""Locks on a folder that may be swapped for another, and so are kept beside it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


def beside(folder: Path, purpose: str) -> Path:
    return folder.with_name(f".{folder.name}.edgeattn-{purpose}")


@contextmanager
def locked(folder: Path, purpose: str) -> Iterator[None]:
    path = beside(folder.resolve(), purpose)
    with FileLock(path):
        try:
            yield
        finally:
            # While it is held: whoever waits notices, and locks a new one. Windows removes its own.
            with suppress(PermissionError):
                path.unlink()
