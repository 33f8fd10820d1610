"""The weights of the rows of a tree."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._input.names import row_label
from .._input.per_row import as_weights

WEIGHED_METHODS = ("average", "ward", "centroid")
WIDEST_WEIGHTS = 1e100  # products of two must not underflow


def tree_weights(weights: Any, n: int, index: Any = None) -> np.ndarray | None:
    """A checked copy, for the tree to keep."""
    checked = as_weights(weights, n, index)
    if checked is not None and not checked.all():
        row = row_label(index, checked.argmin())
        raise ValueError(f"weights must be above 0 in a tree, but {row} has 0; drop such rows")
    return None if checked is None else checked.copy()


def in_unit(checked: np.ndarray | None, method: str) -> tuple[np.ndarray | None, float]:
    """The weights, if they count, in a unit: a power of two that brings the largest near 1."""
    if checked is None or method not in WEIGHED_METHODS:
        return None, 1.0
    if checked.min() < checked.max() / WIDEST_WEIGHTS:
        raise ValueError(f"weights must lie within a factor of {WIDEST_WEIGHTS:g} of each other")
    unit = math.ldexp(1, math.frexp(checked.max())[1] - 1)
    return checked / unit, unit


def restore_unit(heights: np.ndarray, method: str, unit: float) -> None:
    """Only Ward's heights depend on the unit of the weights."""
    if method == "ward" and unit != 1:
        if float(heights.max(initial=0)) * math.sqrt(unit) == math.inf:
            raise ValueError("Ward heights are beyond the range of float64; scale X or the weights down")
        heights *= math.sqrt(unit)
