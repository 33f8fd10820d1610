"""Gower's distance, for tables that mix numbers and categories."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._input.columns import inverse
from .._input.mixed import Categories, is_coded
from .space import Space
from .table import NOTHING_SHARED, Table


def gower(table: Table, categories: Categories, ranges: np.ndarray | None, w: Any = None) -> Space:
    """The table holds codes in the columns that have `categories`. `ranges` are by default those of X."""
    weights = np.ones(table.rows.d) if w is None else table.column_weights(w)
    weights /= weights.max()
    coded, values = np.array([is_coded(own) for own in categories]), table.dense()
    if ranges is None:
        ranges = np.where(coded, 1, _ranges(table, values[: table.rows.n]))
    # Differences are taken before they are scaled, so that equal ones stay equal.
    order = np.argsort(coded, kind="stable")
    table = table.holding(values.take(order, axis=1) if coded.any() else values)
    formula = {"parameter": np.count_nonzero(~coded), "factors": (weights * inverse(ranges))[order]}
    space = table.formula_space(weights[order], 0, NOTHING_SHARED, **formula)
    return replace(space, learnt={"scales": ranges})


def _ranges(table: Table, values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        ranges = np.fmax.reduce(values) - np.fmin.reduce(values)
    if np.isinf(ranges).any():
        column = table.rows.column_label(np.isinf(ranges).argmax())
        raise ValueError(f"the range of {column} of X is beyond float64; scale it down")
    return np.nan_to_num(ranges)
