"""Exact rewrites of a model's graph into forms that phones run fast."""

from edgeattn.lowering.passes import lower_for, lower_shared

__all__ = ["lower_for", "lower_shared"]
