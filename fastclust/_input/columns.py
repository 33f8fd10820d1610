"""Statistics of the columns, read from the rows where they lie. Missing values are passed over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._kernels.rows.columns import Moments
from .._kernels.rows.row_reader import RowReader
from .rows import Rows

MOST_SHARDS = 256
# A shard reads at least this many values, and this many for each column that it keeps statistics of.
SHARD_VALUES = 2**14
SHARD_VALUES_A_COLUMN = 256
SAMPLE_ROWS = 63
SAMPLE_VALUES = 2**22
TIGHT_SHARE = 1e-3
SAFE_EXPONENT = 200


class ColumnStatistics(NamedTuple):
    """`origin` is a point to subtract before the columns are multiplied, so that an offset costs no digits.

    It is the smallest value but 0, which takes no digit from any other. A mean or a median could lie among
    no-data values, so far away that the other rows become equal. Only a tight median shows an offset.
    """

    counts: np.ndarray  # of the values present, each counted by its weight
    means: np.ndarray  # 0 where there is none
    deviations: np.ndarray  # standard deviations, dividing by `counts`; exactly 0 for a constant column
    lows: np.ndarray  # inf where there is no value
    highs: np.ndarray
    origin: np.ndarray

    @staticmethod
    def merged(blocks: Sequence[ColumnStatistics]) -> ColumnStatistics:
        """Those of several blocks of rows together."""
        if len(blocks) == 1:
            return blocks[0]
        counts, means, deviations, lows, highs, origins = map(np.stack, zip(*blocks, strict=True))
        units, heaviest = _units(lows.min(axis=0), highs.max(axis=0)), counts.max() or 1
        shares, origins = counts / heaviest, np.where(origins == 0, np.inf, origins)
        moments = GroupMoments(
            shares, means * units, shares * (deviations * units) ** 2, lows, highs, origins
        )
        return moments.merged(np.zeros(len(blocks), np.int64)).statistics(units, 0, heaviest)


class GroupMoments(NamedTuple):
    """For each group of rows and each column."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray  # the weighted sum of squared deviations
    lows: np.ndarray
    highs: np.ndarray
    least: np.ndarray  # the value nearest to 0 that is not 0, or else inf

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
        lows, highs = np.minimum.reduceat(self.lows, firsts), np.maximum.reduceat(self.highs, firsts)
        is_least = abs(self.least) == np.minimum.reduceat(abs(self.least), firsts)[groups]
        least = np.minimum.reduceat(np.where(is_least, self.least, np.inf), firsts)
        return GroupMoments(counts, base + shift, squares, lows, highs, least)

    def statistics(self, units: np.ndarray, offset: np.ndarray | int, weight: float) -> ColumnStatistics:
        """Those of the first group, whose values were times `units` less `offset`, and in this `weight`."""
        counts, means, squares, lows, highs, least = (part[0] for part in self)
        origin = np.where(abs(least) < 2.0**960, least, 0)  # no difference may overflow
        deviations = np.sqrt(squares / np.where(counts > 0, counts, 1)) / units
        with np.errstate(over="ignore"):
            return ColumnStatistics(
                counts * weight, (means + offset) / units, deviations, lows, highs, origin
            )


@np.errstate(all="ignore")
def column_statistics(rows: Rows, pool: ThreadPool, weights: np.ndarray | None = None) -> ColumnStatistics:
    """An infinite value shows in `lows` or `highs`, and leaves the rest without meaning."""
    heaviest = 1.0 if weights is None else float(weights.max()) or 1.0
    weights = None if weights is None else weights / heaviest
    median, is_tight = _sample_medians(rows, weights)

    def moments_in(units: np.ndarray) -> GroupMoments:
        ends = np.array([0, rows.n])
        return group_moments(rows, rows.reader(), None, ends, (median * units)[None], pool, units, weights)

    moments = moments_in(np.ones(rows.d))
    units = _units(moments.lows[0], moments.highs[0])
    if (units != 1).any():
        moments = moments_in(units)
    moments.least[0, is_tight] = median[is_tight]
    return moments.statistics(units, median * units, heaviest)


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
    # The shards depend on the shape alone, and so does the rounding.
    n, shard_values = ends[-1], max(SHARD_VALUES, SHARD_VALUES_A_COLUMN * rows.d)
    shards = int(np.clip(n * rows.row_size / shard_values, 1, MOST_SHARDS))
    cuts = np.union1d(ends, np.arange(shards) * n // shards).astype(np.intp)
    groups = ends.searchsorted(cuts[:-1], "right") - 1
    size = 150 * len(groups) * rows.d  # with what it takes to merge them
    require_memory(size, f"statistics of {rows.d} columns", "drop the columns that no row uses")
    units = np.ones(rows.d) if units is None else units
    order = None if order is None else order.astype(np.int32)
    step = Moments(reader, order, cuts[:-1], cuts[1:], weights, units, origins[groups])
    pool.over(step, len(groups), n / len(groups) * (5 + 0.6 * rows.row_size))
    return GroupMoments(*np.swapaxes(step.out, 0, 1)).merged(groups)


def _sample_medians(rows: Rows, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """For each column, and whether it is tight: a quartile is close to it, but not equal."""
    counted = range(rows.n) if weights is None or not weights.any() else np.flatnonzero(weights)
    count = min(len(counted), SAMPLE_ROWS, SAMPLE_VALUES // rows.d + 1)
    sample = rows.dense([counted[i * len(counted) // count] for i in range(count)])
    counts = np.count_nonzero(sample == sample, axis=0)
    ranks = np.stack([counts // 4, counts // 2, counts - 1 - counts // 4])
    lower, median, upper = np.take_along_axis(np.sort(sample, axis=0), ranks, axis=0)  # NaN sorts last
    distances = abs(np.stack([lower, upper]) / 2 - median / 2)
    return np.nan_to_num(median), ((distances > 0) & (distances < TIGHT_SHARE / 2 * abs(median))).any(axis=0)


def _units(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Powers of two that bring these ranges near 1, wherever squares might overflow or underflow."""
    exponents = np.frexp(np.maximum(abs(lows), abs(highs)))[1].clip(-1000, 1000)
    return np.where(abs(exponents) > SAFE_EXPONENT, np.ldexp(1.0, -exponents), 1)
