"""One training loop and one evaluation path, for every task."""
