"""One line per stage on the user's terminal, which survives `quiet`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic


@contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    start = monotonic()
    with os.fdopen(os.dup(2), "w", buffering=1, errors="replace") as terminal:
        yield lambda message: print(f"[{monotonic() - start:4.0f} s] {message}", file=terminal)
