"""The catalog, and the files that its weights come in."""

from edgeattn.models.factory import create_model, load_model

__all__ = ["create_model", "load_model"]
