"""Run a bundle's files with NumPy, Pillow and one vendor runtime."""

from edgeattn.runtime.session import Session, open_session

__all__ = ["Session", "open_session"]
