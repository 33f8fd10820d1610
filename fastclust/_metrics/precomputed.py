"""Distances that the user has computed, square or condensed."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.forms import as_rows, is_flat
from .._input.rows import Rows, safe_scale, smallest_kept
from .._kernels.distances.source import PrecomputedSource, extent
from .space import Space

# Distances from float32 dot products miss symmetry and zero by up to this share of the largest.
ROUNDING = 1e-6
COMPARED_SIDE = 256


def given_space(X: Any, pool: ThreadPool) -> Space:
    if hasattr(X, "tocsr"):
        raise TypeError("precomputed distances must be dense, since a sparse matrix leaves some out")
    if getattr(X, "shape", None) == (0,) or (isinstance(X, (list, tuple)) and not X):
        return Space("precomputed", PrecomputedSource(np.empty(0), 1, 1.0), given=np.empty(0))
    if type(X) is np.ndarray and X.ndim == 1 and X.dtype.kind in "biuf":  # may be longer than any column
        return _checked_space(X, None, pool)
    rows = as_rows(X)
    if is_flat(X):
        return _checked_space(rows.values[:, 0], None, pool)
    if rows.n != rows.d:
        raise ValueError(
            f"precomputed distances must be square or condensed, not of shape {rows.values.shape}"
        )
    return _checked_space(rows.values, rows.index, pool)


def is_distance_matrix(rows: Rows, pool: ThreadPool) -> bool:
    if rows.n != rows.d or rows.sparse:
        return False
    largest = float(np.max(rows.values[0]))
    if not 0 < largest < math.inf or float(np.min(rows.values[0])) < -ROUNDING * largest:
        return False
    return _square_fault(rows.values, ROUNDING * largest, pool) is None


def _checked_space(values: np.ndarray, index: Any, pool: ThreadPool) -> Space:
    n = len(values) if values.ndim == 2 else (1 + math.isqrt(1 + 8 * len(values))) // 2
    if values.ndim == 1 and n * (n - 1) // 2 != len(values):
        raise ValueError(
            f"condensed distances of n rows have length n(n-1)/2, which {len(values)} is not; "
            "for rows of one column pass shape (n, 1)"
        )
    if values.dtype not in (np.float32, np.float64) or not (
        values.flags.c_contiguous and values.flags.aligned
    ):
        dtype = np.promote_types(values.dtype, np.float32) if values.itemsize < 8 else np.dtype(np.float64)
        require_memory(values.size * dtype.itemsize, "a copy of the distances", "pass C-ordered floats")
        values = np.array(values, dtype, order="C")
    extents = pool.over(partial(extent, values.reshape(-1)), values.size, 0.15)
    least, largest = min(low for low, _ in extents), max(high for _, high in extents)
    if largest == math.inf:
        raise _bad_value(values, n, ~np.isfinite(values), "finite")
    if least < -ROUNDING * largest:
        raise _bad_value(values, n, values < -ROUNDING * largest, "at least 0")
    if values.ndim == 2 and (fault := _square_fault(values, ROUNDING * largest, pool)):
        raise ValueError(f"a square matrix of precomputed distances must {fault}")
    if least < 0:
        values = np.maximum(values, 0)
    scale = safe_scale(largest)
    return Space(
        "precomputed", PrecomputedSource(values.reshape(-1), n, scale), index, scale, 1, given=values
    )


def refuse_lost_distances(space: Space, squared: bool) -> None:
    """Refuse given distances that would vanish, or whose squares would, in the scale that huge ones need."""
    if space.given is None or space.scale >= 1:
        return
    floor = smallest_kept(space.scale, squared)
    if (lost := (space.given > 0) & (space.given < floor)).any():
        rule = f"0 or above {floor:.3g} beside one of {space.given.max():.3g}, which may stand for no data"
        raise _bad_value(space.given, space.n, lost, rule)


def _bad_value(values: np.ndarray, n: int, bad: np.ndarray, rule: str) -> ValueError:
    place = int(np.argmax(bad))
    i, j = divmod(place, n)
    if values.ndim == 1:
        ends = np.cumsum(np.arange(n - 1, 0, -1, dtype=np.int64))
        i = int(np.searchsorted(ends, place, "right"))
        j = n - int(ends[i] - place)
    value = "missing (NaN)" if np.isnan(values.flat[place]) else values.flat[place]
    return ValueError(f"precomputed distances must be {rule}, but that of row {i}, column {j} is {value}")


def _square_fault(square: np.ndarray, tolerance: float, pool: ThreadPool) -> str | None:
    def asymmetry(top: int) -> str | None:
        band = slice(top, top + COMPARED_SIDE)
        for left in range(top, len(square), COMPARED_SIDE):
            other = slice(left, left + COMPARED_SIDE)
            if (square[band, other] == square[other, band].T).all():
                continue
            with np.errstate(all="ignore"):
                gaps = np.abs(np.subtract(square[band, other], square[other, band].T, dtype=np.float64))
            if not gaps.max() <= tolerance:
                i, j = np.argwhere(~(gaps <= tolerance))[0] + (top, left)
                return f"be symmetric, but [{i}, {j}] is {square[i, j]} and [{j}, {i}] is {square[j, i]}"
        return None

    if (off := np.abs(square.diagonal().astype(np.float64)) > tolerance).any():
        i = np.argmax(off)
        return f"have a zero diagonal, but [{i}, {i}] is {square[i, i]}"
    return next(filter(None, pool.map(asymmetry, range(0, len(square), COMPARED_SIDE))), None)
