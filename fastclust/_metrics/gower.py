"""Gower's distance, for tables that mix numbers and categories."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._input.columns import column_statistics, inverse
from .._input.mixed import Categories, is_coded
from .space import Space
from .table import NOTHING_SHARED, Table


def gower(table: Table, categories: Categories, ranges: np.ndarray | None, w: Any = None) -> Space:
    """The table holds codes in the columns that have `categories`. `ranges` are by default those of X."""
    weights = np.ones(table.rows.d) if w is None else table.column_weights(w)
    weights /= weights.max()
    coded = np.array([is_coded(kind) for kind in categories])
    if ranges is None:
        columns = column_statistics(table.rows, table.pool)
        with np.errstate(over="ignore"):
            ranges = np.where(coded, 1, np.maximum(columns.highs - columns.lows, 0))
        for column in map(table.rows.column_label, np.flatnonzero(np.isinf(ranges))):
            raise ValueError(f"the range of {column} of X is beyond float64; scale it down")
    # Differences are taken before they are scaled, so that equal ones stay equal.
    order = np.argsort(coded, kind="stable")
    table = table.holding(table.dense().take(order, axis=1)) if coded.any() else table
    formula = {"parameter": np.count_nonzero(~coded), "factors": (weights * inverse(ranges))[order]}
    space = table.formula_space(weights[order], 0, NOTHING_SHARED, **formula)
    return replace(space, learnt={"scales": ranges})
