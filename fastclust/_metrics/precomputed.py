"""Distances that the user has computed, square or condensed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.forms import as_numbers, as_rows, is_flat
from .._input.names import row_label
from .._input.rows import Rows, safe_scale, smallest_kept
from .._kernels.distances.source import PrecomputedSource
from .space import Space

# One less a float32 cosine is off by a few units of 1e-7, however small the distances are. So errors may be
# this share of the largest distance or of 1, up to MOST_ERROR of the largest.
ROUNDING = 4e-6
MOST_ERROR = 1e-2
# The root of a float32 square that should be 0 is far larger. The diagonal is never used.
DIAGONAL_ERROR = 2e-3
COMPARED_ROWS = 32


def given_space(X: Any, pool: ThreadPool) -> Space:
    if hasattr(X, "tocsr"):
        raise TypeError("precomputed distances must be dense, since a sparse matrix leaves some out")
    if is_flat(X):
        return _checked_space(as_numbers(X, "X"), None, pool)
    rows = as_rows(X)
    if rows.n != rows.d:
        raise ValueError(
            f"precomputed distances must be square or condensed, not of shape {rows.values.shape}"
        )
    return _checked_space(rows.values, rows.index, pool)


def is_distance_matrix(rows: Rows, pool: ThreadPool) -> bool:
    """Whether `given_space` would take the rows, and they are not all zero."""
    if rows.n != rows.d or rows.sparse:
        return False
    first, *others = np.array([rows.values[0], rows.values[:, 0], rows.values.diagonal()], np.float64)
    with np.errstate(all="ignore"):  # a glance, at the most that rounding could excuse
        if not np.abs([first - others[0], others[1]]).max() < 10 * MOST_ERROR * first.max():
            return False
    try:
        _checked_space(rows.values, None, pool)
    except ValueError:
        return False
    return True


def _checked_space(values: np.ndarray, index: Any, pool: ThreadPool) -> Space:
    rounding = max(ROUNDING, 4 * float(np.finfo(values.dtype).eps)) if values.dtype.kind == "f" else 0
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
    column = Rows(values.reshape(-1, 1), values.size, 1).reader()
    largest, below_zero, not_finite = pool.over(column.magnitudes(), values.size, 0.15).max(axis=0).tolist()
    if not_finite:
        raise _bad_value(values, n, index, ~np.isfinite(values), "finite")
    tolerance = min(rounding * max(largest, 1), MOST_ERROR * largest)
    if below_zero > tolerance:
        raise _bad_value(values, n, index, values < -tolerance, "at least 0")
    if values.ndim == 2:
        _check_square(values, tolerance, max(tolerance, DIAGONAL_ERROR * largest if rounding else 0), pool)
    if below_zero:
        values = np.maximum(values, 0)
    scale = safe_scale(largest)
    source = PrecomputedSource(values.reshape(-1), n, scale)
    return Space((), pool, scale, metric="precomputed", source=source, index=index, degree=1, given=values)


def refuse_lost_distances(space: Space, squared: bool) -> None:
    """Refuse given distances that would vanish, or whose squares would, in the scale that huge ones need."""
    if space.given is None or space.scale >= 1:
        return
    floor = smallest_kept(space.scale, squared)
    if (lost := (space.given > 0) & (space.given < floor)).any():
        rule = f"0 or above {floor:.3g} beside one of {space.given.max():.3g}, which may stand for no data"
        raise _bad_value(space.given, space.n, space.index, lost, rule)


def _bad_value(values: np.ndarray, n: int, index: Any, bad: np.ndarray, rule: str) -> ValueError:
    place = int(np.argmax(bad))
    i, j = divmod(place, n)
    if values.ndim == 1:
        ends = np.cumsum(np.arange(n - 1, 0, -1, dtype=np.int64))
        i = int(np.searchsorted(ends, place, "right"))
        j = n - int(ends[i] - place)
    value = "missing (NaN)" if np.isnan(values.flat[place]) else values.flat[place]
    return ValueError(
        f"precomputed distances must be {rule}, but that of {row_label(index, i)}, column {j} is {value}"
    )


def _check_square(square: np.ndarray, tolerance: float, diagonal_tolerance: float, pool: ThreadPool) -> None:
    n, must = len(square), "a square matrix of precomputed distances must"
    for i in np.flatnonzero(np.abs(square.diagonal().astype(np.float64)) > diagonal_tolerance):
        raise ValueError(f"{must} have a zero diagonal, but [{i}, {i}] is {square[i, i]}")
    step = PrecomputedSource(square.reshape(-1), n, 1).asymmetries(tolerance)
    places = pool.over(step, n, n, COMPARED_ROWS).astype(np.int64)
    for i, j in places[places.any(axis=1)]:
        found = f"[{i}, {j}] is {square[i, j]} and [{j}, {i}] is {square[j, i]}"
        raise ValueError(f"{must} be symmetric, but {found}")
