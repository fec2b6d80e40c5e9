"""Annotation files that hold text."""

from pathlib import Path
from unicodedata import normalize

from edgeattn.errors import InputError


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [(number, line) for number, line in lines if line]


def class_name(text: object) -> str:
    # macOS spells accents differently from everyone else.
    return normalize("NFC", str(text).strip())


def read_class_names(path: Path) -> tuple[str, ...]:
    names = tuple(class_name(line) for _, line in read_lines(path))
    if not names or len(set(names)) < len(names):
        raise InputError(f"{path}: expected one class name per line, each different")
    return names
