"""The weights of the rows of a tree."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.checks import check_weights

WEIGHED_METHODS = ("average", "ward", "centroid")
WIDEST_WEIGHTS = 1e100  # products of two must not underflow


def tree_weights(weights: Any, n: int, method: str) -> tuple[np.ndarray | None, float]:
    """The checked weights, if they count, in a unit: a power of two that brings the largest near 1."""
    checked = check_weights(weights, n)
    if checked is not None and not checked.all():
        raise ValueError(
            f"weights must be above 0 in a tree, but row {checked.argmin()} has 0; drop such rows"
        )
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
