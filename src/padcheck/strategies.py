"""Hypothesis strategies for cases, and for their shapes, types, layouts and padding lists."""

from padcheck.validation.targets.strategies import cases, dtypes, layouts, paddings, shapes

__all__ = ["cases", "dtypes", "layouts", "paddings", "shapes"]
