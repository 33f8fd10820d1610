"""Gower's distance, for tables that mix numbers and categories."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._input.columns import inverse
from .._input.mixed import Categories, is_coded
from .._kernels.distances.formulas import GowerSource
from .._kernels.distances.source import Source
from .space import Items, Space
from .table import NOTHING_SHARED, Table, no_distance


def gower(table: Table, categories: Categories, ranges: np.ndarray | None, w: Any = None) -> Space:
    """The table holds codes in the columns that have `categories`. `ranges` are by default those of X."""
    weights = np.ones(table.rows.d) if w is None else table.column_weights(w)
    weights /= weights.max()
    coded, values = np.array([is_coded(own) for own in categories]), table.dense()
    if ranges is None:
        ranges = np.where(coded, 1, _ranges(table, values[: table.rows.n]))
    # Differences are taken before they are scaled, so that equal ones stay equal.
    order = np.argsort(coded, kind="stable")
    factors, weights = (weights * inverse(ranges))[order], weights[order]
    numbers, incomplete = int(np.count_nonzero(~coded)), table.incomplete

    def source_of(items: Items) -> Source:
        refusal = partial(no_distance, items, "gower", NOTHING_SHARED)
        return GowerSource(items.readers, refusal, numbers, factors, weights, incomplete)

    items = Items(table.parts).holding(values.take(order, axis=1) if coded.any() else values)
    return replace(table.space(items, source_of), learnt={"scales": ranges})


def _ranges(table: Table, values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        ranges = np.fmax.reduce(values) - np.fmin.reduce(values)
    if np.isinf(ranges).any():
        column = table.rows.column_label(np.isinf(ranges).argmax())
        raise ValueError(f"the range of {column} of X is beyond float64; scale it down")
    return np.nan_to_num(ranges)
