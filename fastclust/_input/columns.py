"""Statistics of the columns, read from the rows where they lie. Missing values are passed over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._kernels.rows.columns import Extremes, Moments
from .._kernels.rows.row_reader import RowReader
from .rows import Rows

MOST_SHARDS = 256
# A shard reads at least this many values, and this many for each column that it keeps statistics of.
SHARD_VALUES = 2**14
SHARD_VALUES_A_COLUMN = 128
ORIGIN_SAMPLE = 63
TIGHT_SHARE = 1e-3


class ColumnStatistics(NamedTuple):
    counts: np.ndarray  # of the values present, each counted by its weight
    means: np.ndarray  # 0 where there is none
    deviations: np.ndarray  # standard deviations, dividing by `counts`; exactly 0 for a constant column
    origin: np.ndarray  # see `column_origin`

    @staticmethod
    def merged(blocks: Sequence[ColumnStatistics]) -> ColumnStatistics:
        """Those of several blocks of rows together."""
        counts, means, deviations, origins = (np.stack(part) for part in zip(*blocks, strict=True))
        units, heaviest = _units(np.maximum(abs(means), deviations).max(axis=0)), counts.max() or 1
        shares = counts / heaviest
        moments = GroupMoments(shares, means * units, shares * (deviations * units) ** 2)
        return moments.merged(np.zeros(len(blocks), np.int64)).statistics(units, 0, heaviest, _least(origins))


class GroupMoments(NamedTuple):
    """For each group of rows and each column."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray  # the weighted sum of squared deviations

    def merged(self, groups: np.ndarray) -> GroupMoments:
        """Those of larger groups. `groups` says to which each belongs: 0, 1 and so on, in order."""
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        counts = np.add.reduceat(self.counts, firsts)
        # Taken about one of the means, equal means leave no rounding error.
        base = np.maximum.reduceat(np.where(self.counts > 0, self.means, -np.inf), firsts)
        base[counts == 0] = 0
        shifts = self.means - base[groups]
        shift = np.add.reduceat(self.counts * shifts, firsts) / np.where(counts > 0, counts, 1)
        squares = np.add.reduceat(self.squares + self.counts * (shifts - shift[groups]) ** 2, firsts)
        return GroupMoments(counts, base + shift, squares)

    def statistics(
        self, units: np.ndarray, offset: np.ndarray | int, weight: float, origin: np.ndarray
    ) -> ColumnStatistics:
        """Those of the first group, whose values were times `units` less `offset`, and in this `weight`."""
        counts, means, squares = (part[0] for part in self)
        deviations = np.sqrt(squares / np.where(counts > 0, counts, 1)) / units
        with np.errstate(over="ignore"):
            return ColumnStatistics(counts * weight, (means + offset) / units, deviations, origin)


def column_statistics(rows: Rows, pool: ThreadPool, weights: np.ndarray | None = None) -> ColumnStatistics:
    """The rows must have no infinite value."""
    heaviest = 1.0 if weights is None else float(weights.max()) or 1.0
    weights = None if weights is None else weights / heaviest
    sizes, origin = _sizes_and_origin(rows, pool, weights)
    units = _units(sizes)
    ends, offset = np.array([0, rows.n]), origin * units
    moments = group_moments(rows, rows.reader(), None, ends, offset[None], pool, units, weights)
    return moments.statistics(units, offset, heaviest, origin)


def column_origin(rows: Rows, pool: ThreadPool) -> np.ndarray:
    """A point to subtract before the columns are multiplied, so that an offset costs no digits.

    It is the smallest value but 0, which takes no digit from any other. A mean or a median could lie among
    no-data values, so far away that the other rows become equal. Only a tight median shows an offset.
    """
    return _sizes_and_origin(rows, pool, None)[1]


def inverse(deviations: np.ndarray) -> np.ndarray:
    """The factors that measure columns in these deviations. A constant column counts for nothing."""
    if (tiny := (deviations > 0) & (deviations < np.finfo(float).tiny)).any():
        raise ValueError(f"column {tiny.argmax()} varies by too little for float64 to divide by; scale it up")
    return 1 / np.where(deviations > 0, deviations, np.inf)


def group_moments(
    rows: Rows,
    reader: RowReader,
    order: np.ndarray | None,
    ends: np.ndarray,
    origins: np.ndarray,
    pool: ThreadPool,
    units: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> GroupMoments:
    """The moments of `value * units - origins[g]` in group g: the rows `order[ends[g] : ends[g + 1]]`."""
    cuts = np.union1d(ends, _cuts(rows, ends[-1])).astype(np.int64)
    groups = ends.searchsorted(cuts[:-1], "right").astype(np.int64) - 1
    out = _shard_statistics(len(groups), 4 if rows.sparse else 3, rows.d)
    units = np.ones(rows.d) if units is None else units
    step = Moments(reader, order, cuts, weights, out, units, origins, groups)
    pool.over(step, len(groups), ends[-1] / len(groups) * (5 + 0.6 * rows.row_size))
    return GroupMoments(out[:, 0], out[:, 1], out[:, 2]).merged(groups)


def _sizes_and_origin(
    rows: Rows, pool: ThreadPool, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    cuts = _cuts(rows, rows.n)
    out = _shard_statistics(len(cuts) - 1, 2, rows.d)
    pool.over(
        Extremes(rows.reader(), None, cuts, weights, out), len(out), cuts[1] * (3 + 0.3 * rows.row_size)
    )
    origin = _least(out[:, 1])
    if not rows.sparse:
        counted = range(rows.n) if weights is None else np.flatnonzero(weights)
        count = min(len(counted), ORIGIN_SAMPLE)
        sample = rows.dense([counted[i * len(counted) // count] for i in range(count)])
        origin = _tight_medians(sample, origin) if count else origin
    return out[:, 0].max(axis=0), np.where(abs(origin) < 2.0**960, origin, 0)  # no difference may overflow


def _tight_medians(sample: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The median of each column in which a quartile is close to it, but not equal."""
    counts = np.count_nonzero(sample == sample, axis=0)
    ranks = np.stack([counts // 4, counts // 2, counts - 1 - counts // 4])
    lower, median, upper = np.take_along_axis(np.sort(sample, axis=0), ranks, axis=0)  # NaN sorts last
    distances = abs(np.stack([lower, upper]) / 2 - median / 2)
    return np.where(((distances > 0) & (distances < TIGHT_SHARE / 2 * abs(median))).any(0), median, otherwise)


def _least(values: np.ndarray) -> np.ndarray:
    """In each column the value nearest to 0 that is not 0, if there is one."""
    return np.take_along_axis(values, np.where(values != 0, abs(values), np.inf).argmin(0)[None], axis=0)[0]


def _units(sizes: np.ndarray) -> np.ndarray:
    """Powers of two that bring these sizes near 1, where squares neither overflow nor underflow."""
    return np.ldexp(1.0, -np.frexp(sizes)[1].clip(-1000, 1000))


def _cuts(rows: Rows, n: int) -> np.ndarray:
    """The ends of shards of `n` of the rows. They depend on the shape alone, and so does the rounding."""
    shards = n * rows.row_size / max(SHARD_VALUES, SHARD_VALUES_A_COLUMN * rows.d)
    shards = int(min(max(shards, 1), MOST_SHARDS))
    return np.arange(shards + 1, dtype=np.int64) * n // shards


def _shard_statistics(shards: int, count: int, d: int) -> np.ndarray:
    # Merging them takes about as much again, twice over.
    require_memory(24 * shards * count * d, f"statistics of {d} columns", "drop the columns that no row uses")
    return np.empty((shards, count, d))
