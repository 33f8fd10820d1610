"""The search that filters the centres in low precision, with bounds for each row. It serves any shape."""

from __future__ import annotations

import math

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import Filters
from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.filter import PANEL_WIDTH, Codes, Filter, Panels
from ..._kernels.filters.filter_int import NARROW_INT8
from ..._kernels.filters.filter_sparse import SparseFilter
from ..._kernels.kmeans.assign.yinyang import MOST_GROUPS, YinyangSearch
from ..._neighbors.filters import encode_all, fill_panels, new_filter, serving_filters
from ..problem.points import Points
from .stats import SearchStats, total_stats


def choose_filters(points: Points, k: int, once: bool) -> list[str]:
    """The filter to start with, and the finer ones to go on to if it leaves too much to float64."""
    if points.rows.sparse:
        return ["sparse"]

    def pays(name: str) -> bool:
        if name not in Filters.CODE_BYTES:
            return True
        if name == "int8" and k < Filters.INT8_CENTERS[NARROW_INT8]:
            return False
        fits = Filters.CODE_BYTES[name] * points.d + 48 <= points.spare_row_bytes
        kept = fits and not once and points.n >= Filters.KEPT_ROWS
        return points.d >= Filters.ROUNDED_COLUMNS and (kept or k >= Filters.ROUNDED_CENTERS[once])

    names = serving_filters(points.d, points.objective.manhattan)
    first = routes.choose("filter", **{name: pays(name) for name in names})
    return [first, *filter(pays, names[names.index(first) + 1 :])]


def center_panels(name: str, points: Points, centers: Centers, slots: np.ndarray) -> Panels:
    """Room for the centres in this order of slots, under the filter of that name."""
    manhattan, reader = points.objective.manhattan, Rows(centers.array, centers.k, centers.d).reader()
    if name == "sparse":
        return Panels(SparseFilter(points.reader, centers.k, points.frame.scale, manhattan), reader, slots)
    return Panels(new_filter(name, points.frame, manhattan), reader, slots)


def row_codes(points: Points, filter: Filter, pool: ThreadPool, bound_bytes: int = 8) -> Codes:
    """The rows as queries: encoded once for all runs, if that fits beside the bounds."""
    if not _kept_bytes(points, filter, bound_bytes):
        return Codes(filter, points.reader)
    return points.packing.get(
        Codes,
        lambda: encode_all(filter, points.reader, points.n, points.rows.row_size, pool),
        lambda codes: type(codes.filter) is type(filter),
    )


def _kept_bytes(points: Points, filter: Filter, bound_bytes: int) -> int:
    compact = points.rows.sparse or filter.stride < 4 * points.d
    return filter.stride if compact and filter.stride + bound_bytes <= points.spare_row_bytes else 0


class Yinyang:
    def __init__(
        self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, once: bool
    ) -> None:
        self._points, self._centers = points, centers
        self._filters = choose_filters(points, centers.k, once)
        self._slots = np.arange(centers.k, dtype=np.int32)
        self._panels = center_panels(self._filters[0], points, centers, self._slots)
        room = 0 if once else points.spare_row_bytes - _kept_bytes(points, self._panels.filter, 8)
        self._groups, width = _grouping(points, centers.k, room)
        if self._groups > 1:
            self._slots[:] = centers.grouped(width)
        self._kernel = YinyangSearch(centers, labels, self._groups, width)
        self._last: SearchStats | None = None

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        n, k = self._points.n, self._centers.k
        if self._last is None:
            self._start_filter(pool)
        else:
            fill_panels(self._panels, pool, shifts)
            self._kernel.note_shifts(shifts)
        pairs = self._last.filtered / n if self._last else k
        # A few rows go first, so that a loose filter is given up before it has cost a whole search.
        tasks, done, probed = [], 0, min(Filters.PROBE_ROWS, n // 16)
        probing = pairs > k / 2 and n * k * self._points.d > Filters.PROBED_WORK and probed > 0
        changed = self._last is None
        while probing and len(self._filters) > 1:
            tasks.append(self._search(done, probed, pairs, pool))
            done += probed
            probing = self._refine_filter(total_stats(tasks[-1]), probed, pool)
            changed |= probing
        if changed:
            self._keep_codes(pool)
        self._last = total_stats(np.concatenate([*tasks, self._search(done, n - done, pairs, pool)]))
        if self._groups and self._last.decided > n and self._refine_filter(self._last, n, pool):
            self._keep_codes(pool)
        return self._last

    def is_loose(self) -> bool:
        return False  # it has finer filters of its own

    def _search(self, start: int, count: int, pairs: float, pool: ThreadPool) -> np.ndarray:
        """`pairs` is how many centres a row met in the last search. This one can take many times as long."""
        points, k = self._points, self._centers.k
        row_ns = 5 + max(pairs, k / 8) * (0.3 + points.distance_ns / 12)
        # Each task fills tiles, and reads panels, for each group by itself.
        least = (
            Filters.SPARSE_TASK_ROWS if points.rows.sparse else Filters.GROUP_TASK_ROWS * (self._groups + 1)
        )
        least = min(least, count / Filters.FEWEST_TASKS, Filters.LONG_TASK_NS / row_ns)
        worst_ns = k * points.distance_ns if points.rows.sparse else 0  # there is no finer filter
        return pool.over(self._kernel.from_row(start), count, row_ns, 6 * math.ceil(least / 6), worst_ns)

    def _refine_filter(self, stats: SearchStats, rows: int, pool: ThreadPool) -> bool:
        """Go on to the next filter, if float64 took longer on these rows than that filter would add."""
        if len(self._filters) == 1:
            return False
        d = self._points.d
        added_ns = stats.filtered / PANEL_WIDTH * d * Filters.ADDED_NS[self._filters[1]]
        if self._groups and self._filters[0] in Filters.CODE_BYTES:  # longer codes may have no room
            added_ns += rows * d * Filters.ENCODING_NS
        if stats.decided * (10 + 0.2 * d) <= added_ns:
            return False
        del self._filters[0]
        self._panels = center_panels(self._filters[0], self._points, self._centers, self._slots)
        self._start_filter(pool)
        return True

    def _start_filter(self, pool: ThreadPool) -> None:
        self._kernel.use(Codes(self._panels.filter, self._points.reader), fill_panels(self._panels, pool))

    def _keep_codes(self, pool: ThreadPool) -> None:
        if self._groups:
            codes = row_codes(self._points, self._panels.filter, pool, 4 * (self._groups + 1))
            self._kernel.use(codes, self._panels)


def _grouping(points: Points, k: int, row_bytes: float) -> tuple[int, int]:
    """How many lower bounds a row keeps within `row_bytes`, and the slots that each covers."""
    panels = math.ceil(k / PANEL_WIDTH)
    most = min(int(row_bytes) // 4 - 1, MOST_GROUPS)
    if most < 1:
        return 0, panels * PANEL_WIDTH
    if routes.choose("bounds", yinyang=True, hamerly=True) == "hamerly":
        most = 1
    each = max(math.ceil(panels / most), round(Filters.GROUP_COLUMNS / max(points.rows.row_size, 1)))
    return math.ceil(panels / each), each * PANEL_WIDTH
