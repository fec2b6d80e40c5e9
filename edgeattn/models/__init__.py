"""The catalog, and the files that its weights come in."""

from edgeattn.models.dense import FeaturePyramid
from edgeattn.models.factory import create_model, load_model

__all__ = ["FeaturePyramid", "create_model", "load_model"]
