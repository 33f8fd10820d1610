"""The search that keeps the centres in lanes, and bounds for each row. It serves any shape."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.filter import PANEL_WIDTH, DirectFilter, Filter, Float32Filter, InPlaceFilter
from ..._kernels.filters.filter_int8 import MOST_COLUMNS, SPEEDUP, Int8Filter
from ..._kernels.filters.filter_int16 import Int16Filter
from ..._kernels.filters.filter_sparse import SparseFilter
from ..._kernels.kmeans.assign.yinyang import MOST_GROUPS, YinyangSearch
from ..problem.points import Points
from .stats import SearchStats, combined

# Set by the sweep in bench/test_kmeans_sweep.py.
ROUNDED_COLUMNS = 24
ROUNDED_ROWS = 1000
ROUNDED_CENTERS = 128  # from here it pays to round a row anew for each search
ROUNDED_CENTERS_ONCE = 56  # the same for a single search, which has no bounds to skip centres by
GROUP_COLUMNS = 32  # a group holds panels enough for this many columns
PROBE_ROWS = 384
PROBED_WORK = 3e6  # rows times centres times columns
# What a filter adds to the time of the one before it, for a column of a row against a panel.
ADDED_NS = {Int16Filter: 0.1, Float32Filter: 0.3, InPlaceFilter: 0.3, DirectFilter: 1.2}
ENCODING_NS = 0.8  # for a column of a row


class Codes(NamedTuple):
    kind: type[Filter]
    values: np.ndarray


def filter_kinds(points: Points, k: int, once: bool) -> list[type[Filter]]:
    """The filters that serve these rows, from the quickest to the finest."""
    if points.rows.sparse:
        return [SparseFilter]
    if points.objective.manhattan or points.d > 2**18:
        return [DirectFilter]
    floats = InPlaceFilter if _reads_in_place(points) else Float32Filter
    kinds: list[type[Filter]] = [floats, DirectFilter]
    if ROUNDED_COLUMNS <= points.d <= MOST_COLUMNS:
        if _rounding_pays(points, k, once, 2):
            kinds.insert(0, Int16Filter)
        # Without dot products, bytes are hardly quicker than 16 bits, and leave more in doubt.
        outdone = SPEEDUP < 4 and k < ROUNDED_CENTERS and kinds[0] is Int16Filter
        if SPEEDUP and not outdone and _rounding_pays(points, k, once, 1):
            kinds.insert(0, Int8Filter)
    return kinds


def _rounding_pays(points: Points, k: int, once: bool, value_bytes: int) -> bool:
    kept = not once and value_bytes * points.d + 48 <= points.spare_row_bytes and points.n >= ROUNDED_ROWS
    if kept and (k > PANEL_WIDTH or not _reads_in_place(points)):
        return True
    return k >= (ROUNDED_CENTERS_ONCE if once else ROUNDED_CENTERS)


def _reads_in_place(points: Points) -> bool:
    frame = points.frame
    in_range = 1e-8 < frame.scale < 1e8 and points.units.magnitude * frame.scale < 1e6
    return points.reader.plain_float32 and in_range and frame.near_zero


def new_filter(kind: type[Filter], points: Points, centers: Centers, slots: np.ndarray) -> Filter:
    origin, scale, _ = points.frame
    return kind(points.reader, centers, slots, 0 * origin if kind is InPlaceFilter else origin, scale)


def keep_codes(points: Points, filter: Filter, pool: ThreadPool, bound_bytes: int = 8) -> int:
    """Encode the rows once for all runs, if that saves time and fits beside the bounds. Returns the bytes."""
    compact = isinstance(filter, (Int8Filter, Int16Filter, InPlaceFilter, SparseFilter))
    if not compact or filter.stride + bound_bytes > points.spare_row_bytes:
        return 0

    def encode() -> Codes:
        codes = np.empty((points.n, filter.stride), np.uint8)
        pool.over(
            partial(filter.encode_rows, codes),
            points.n,
            points.distance_ns * (0.3 if points.rows.sparse else 3),
        )
        return Codes(type(filter), codes)

    while (kept := points.packing.get(Codes, encode))[0] is not type(filter):
        del kept
        points.packing.take()
    filter.use_codes(kept[1])
    return filter.stride


class Yinyang:
    def __init__(
        self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, once: bool
    ) -> None:
        self._points, self._centers, self._fresh = points, centers, True
        self._kinds = filter_kinds(points, centers.k, once)
        self._slots = np.arange(centers.k, dtype=np.int32)
        filter = self._new_filter()
        kept = 0 if once else keep_codes(points, filter, pool)
        groups, width = _grouping(points, centers.k, 0 if once else points.spare_row_bytes - kept)
        self._groups, self._kept = groups, kept > 0
        if groups > 1:
            self._slots[:] = centers.grouped(width)
        self._kernel = YinyangSearch(filter, labels, groups, width)
        self._filtered = float(points.n * centers.k)

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        kernel, n, all_stats, done = self._kernel, self._points.n, [], 0
        self._pack(pool, moved_only=not self._fresh)
        if not self._fresh:
            kernel.note_shifts(shifts)
        # A few rows go first, so that a loose filter is given up before it has cost a whole search.
        probed, all_pairs = min(PROBE_ROWS, n // 16 + 1), n * self._centers.k
        probing = self._filtered > all_pairs / 2 and all_pairs * self._points.d > PROBED_WORK and n > 16
        while probing and len(self._kinds) > 1:
            all_stats.append(kernel.search(self._fresh, done, done + probed))
            done += probed
            probing = self._raise_precision(combined(all_stats[-1:]), probed, pool)
        # A search can take many times as long as the last, and a task must still be short.
        pairs = max(self._filtered / n, self._centers.k / 8)
        worst_ns = 0.0
        if self._points.rows.sparse:  # lanes past the last centre cost no reads, and there is no finer filter
            pairs, worst_ns = min(pairs, self._centers.k + 2), self._centers.k * self._points.distance_ns
        row_ns = 5 + pairs * (0.3 + self._points.distance_ns / 12)
        all_stats += pool.over(
            lambda start, stop: kernel.search(self._fresh, done + start, done + stop),
            n - done,
            row_ns,
            1,
            worst_ns,
        )
        stats = combined(all_stats)
        self._fresh, self._filtered = not self._groups, stats.filtered
        if self._groups and stats.decided > n:
            self._raise_precision(stats, n, pool)
        return stats

    def is_loose(self) -> bool:
        return False  # it has finer filters of its own

    def _raise_precision(self, stats: SearchStats, rows: int, pool: ThreadPool) -> bool:
        """Go on to the next filter if deciding took longer than that filter would add."""
        if len(self._kinds) == 1:
            return False
        d = self._points.d
        finer_ns = 0.7 * stats.filtered * d * ADDED_NS[self._kinds[1]] / PANEL_WIDTH
        finer_ns += rows * d * ENCODING_NS * self._kept  # its longer codes may have no room
        if stats.decided * (10 + 0.2 * d) <= finer_ns:
            return False
        del self._kinds[0]
        self._points.packing.take()
        self._kernel.filter = self._new_filter()
        if self._groups:
            self._kept = keep_codes(self._points, self._kernel.filter, pool, 4 * (self._groups + 1)) > 0
        self._pack(pool, moved_only=False)
        return True

    def _new_filter(self) -> Filter:
        return new_filter(self._kinds[0], self._points, self._centers, self._slots)

    def _pack(self, pool: ThreadPool, moved_only: bool) -> None:
        pack = self._kernel.filter.pack_centers
        k, d = self._centers.k, self._centers.d
        pool.over(lambda first, last: pack(moved_only, first, last), k, 20 + 1.5 * d, PANEL_WIDTH)


def _grouping(points: Points, k: int, row_bytes: float) -> tuple[int, int]:
    """How many lower bounds a row keeps within `row_bytes`, and the slots that each covers."""
    panels = math.ceil(k / PANEL_WIDTH)
    most = min(int(row_bytes) // 4 - 1, MOST_GROUPS)
    if most < 1:
        return 0, panels * PANEL_WIDTH
    each = max(math.ceil(panels / most), round(GROUP_COLUMNS / max(points.rows.row_size, 1)))
    return math.ceil(panels / each), each * PANEL_WIDTH
