"""`min_size` and `max_size`, checked against the data."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.checks import check_number
from ..._core.resources import require_memory
from ..problem.points import Points

# Weights are rounded to whole amounts that add up to about 2 to this power, so that their sums are exact.
TOTAL_BITS = 50
# A limit that was found by dividing the total weight may be off by this share.
ROUNDING = 1e-12
ARC_BYTES = 32  # for each pair of clusters


class Limits(NamedTuple):
    """Each cluster's amounts must add up to between `low` and `high`. All are whole numbers."""

    low: float
    high: float
    amounts: np.ndarray | None  # of each row, or None for 1
    total: float


def check_limits(min_size: Any, max_size: Any, points: Points, k: int) -> Limits:
    low = 0.0 if min_size is None else check_number("min_size", min_size)
    high = math.inf if max_size is None else check_number("max_size", max_size)
    if low > high:
        raise ValueError(f"min_size is {min_size}, which is more than max_size, {max_size}")
    require_memory(ARC_BYTES * k * k, f"k={k} with size limits", "lower k, or fit parts of X apart")
    if points.weights is None:
        low, high = float(np.ceil(low)), float(np.floor(high))
        _refuse_total(low, high, points.n, k, "rows", 0)
        return Limits(low, min(high, points.n), None, points.n)
    scale = points.units.weight_scale
    total = float(points.weights.sum())
    _refuse_total(low, high, total / scale, k, "in weight", ROUNDING)
    _refuse_weights(low, high, points, k)
    factor = math.ldexp(1.0, TOTAL_BITS - math.frexp(total)[1])
    amounts = np.rint(points.weights * factor)
    total = float(amounts.sum())
    low, high = low * scale * factor, min(high * scale * factor, total)
    return Limits(min(math.floor(low), total // k), max(math.ceil(high), -(-total // k)), amounts, total)


def _refuse_total(low: float, high: float, total: float, k: int, unit: str, rounding: float) -> None:
    if k * low > total * (1 + rounding):
        most = total / k if rounding else total // k
        raise ValueError(
            f"{k} clusters of min_size {low:,.15g} need {k * low:,.15g} {unit}, but X has {total:,.15g}; "
            f"lower k, or lower min_size to {most:,.15g} or less"
        )
    if k * high < total * (1 - rounding):
        least = total / k if rounding else -(-total // k)
        raise ValueError(
            f"{k} clusters of max_size {high:,.15g} hold {k * high:,.15g} {unit}, but X has {total:,.15g}; "
            f"raise k, or raise max_size to {least:,.15g} or more"
        )


def _refuse_weights(low: float, high: float, points: Points, k: int) -> None:
    assert points.weights is not None
    row = int(points.weights.argmax())
    if (heaviest := points.weights[row] / points.units.weight_scale) > high * (1 + ROUNDING):
        raise ValueError(
            f"{points.rows.label(row)} alone weighs {heaviest:,.15g}, but max_size is {high:,.15g}; "
            "raise max_size, or split that row"
        )
    if low > 0 and (counting := np.count_nonzero(points.weights)) < k:
        raise ValueError(
            f"{k} clusters cannot all reach min_size, since only {counting} rows have weight; lower k"
        )
