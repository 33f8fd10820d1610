"""The search that filters the centres in low precision, with bounds for each row. It serves any shape."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import Filters, Principal
from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.filter import PANEL_WIDTH, Codes, Filter, Panels
from ..._kernels.filters.filter_int import NARROW_INT8
from ..._kernels.filters.filter_pairwise import PairwiseFilter
from ..._kernels.filters.filter_sparse import SparseFilter
from ..._kernels.kmeans.assign.yinyang import MOST_GROUPS, TILE_HEIGHT, YinyangSearch
from ..._neighbors.filters import encode_all, fill_panels, new_filter, serving_filters
from ..._neighbors.principal import WIDTH_STEP, axes_ns, has_axes
from ..problem.points import Points
from .grouping import grouped
from .stats import SearchStats


def choose_filters(points: Points, k: int, once: bool) -> list[str]:
    """The filter to start with, and the finer ones to go on to if it leaves too much to float64."""
    if points.rows.sparse:
        return ["sparse"]
    if points.incomplete:
        return ["pairwise"]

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


def _principal_widths(points: Points, k: int, hinted: bool, pool: ThreadPool) -> list[int]:
    """The numbers of principal coordinates to try before int8 on whole rows.

    They rule out most centres only once a row has a near one, and so need hints.
    """
    n, d = points.n, points.d

    def pays() -> bool:
        large = n >= Principal.ROWS_A_COLUMN * d and k * d >= Principal.CENTER_VALUES[NARROW_INT8]
        search_ns = n * k / PANEL_WIDTH * _panel_ns("int8", d) / pool.size
        return (
            hinted and large and search_ns > Principal.LEAST_GAIN * axes_ns(d) and bool(points.axes.widths())
        )

    if routes.choose("coordinates", principal=pays if has_axes(d) else None, whole=True) == "whole":
        return []
    return points.axes.widths() or [WIDTH_STEP]


def _panel_ns(name: str | int, d: int) -> float:
    return name * Filters.PANEL_NS["int8"] if isinstance(name, int) else d * Filters.PANEL_NS[name]


def center_panels(name: str | int, points: Points, centers: Centers, slots: np.ndarray) -> Panels:
    """Room for the centres in this order of slots, under the filter of that name or principal width."""
    manhattan, reader = points.objective.manhattan, Rows(centers.array, centers.k, centers.d).reader()
    if isinstance(name, int):
        return Panels(points.axes.filter(name), reader, slots)
    if name == "sparse":
        return Panels(SparseFilter(points.reader, centers.k, points.frame.scale, manhattan), reader, slots)
    if name == "pairwise":
        return Panels(PairwiseFilter(*points.frame), reader, slots)
    return Panels(new_filter(name, points.frame, manhattan), reader, slots)


def row_codes(points: Points, filter: Filter, pool: ThreadPool, bound_bytes: int = 8) -> Codes:
    """The rows as queries: encoded once for all runs, if that fits beside the bounds."""
    if not _kept_bytes(points, filter, bound_bytes):
        return Codes(filter, points.exact_reader)
    return points.packing.get(
        Codes,
        lambda: encode_all(filter, points.reader, points.n, points.rows.row_size, pool),
        lambda codes: (type(codes.filter), codes.filter.stride) == (type(filter), filter.stride),
    )


def _kept_bytes(points: Points, filter: Filter, bound_bytes: int) -> int:
    compact = points.rows.sparse or filter.stride < 4 * points.d
    return filter.stride if compact and filter.stride + bound_bytes <= points.spare_row_bytes else 0


class Yinyang:
    def __init__(
        self,
        points: Points,
        centers: Centers,
        labels: np.ndarray,
        pool: ThreadPool,
        once: bool,
        hints: np.ndarray | None = None,
    ) -> None:
        self._points, self._centers = points, centers
        self._filters: list[str | int] = [*choose_filters(points, centers.k, once)]
        if once and self._filters[0] == "int8":
            self._filters[:0] = _principal_widths(points, centers.k, hints is not None, pool)
        if hints is not None:
            labels[:] = hints
        pool.expect(points.n * centers.k * points.distance_ns / 24)
        self._slots = np.arange(centers.k, dtype=np.int32)
        self._panels = center_panels(self._filters[0], points, centers, self._slots)
        room = 0 if once else points.spare_row_bytes - _kept_bytes(points, self._panels.filter, 8)
        self._groups, width = _grouping(points, centers.k, room)
        if self._groups > 1:
            self._slots[:] = grouped(centers, width, pool)
        self._kernel = YinyangSearch(centers, labels, self._groups, width)
        self._last: SearchStats | None = None

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        n, k = self._points.n, self._centers.k
        if self._last is None:
            self._start_filter(pool)
        else:
            fill_panels(self._panels, pool)
            self._kernel.note_shifts(shifts)
        pairs = self._last.filtered / n if self._last else k
        # A few rows go first, so that a loose filter is given up before it has cost a whole search.
        parts, done, probed = [], 0, min(Filters.PROBE_ROWS, n // 16)
        probing = pairs > k / 2 and n * k * self._points.d > Filters.PROBED_WORK and probed > 0
        changed = self._last is None
        while probing and len(self._filters) > 1:
            parts.append(self._search(done, probed, pairs, pool))
            done += probed
            probing = self._raise_precision(parts[-1], probed, pool)
            changed |= probing
        if changed:
            self._keep_codes(pool)
        parts.append(self._search(done, n - done, pairs, pool))
        self._last = SearchStats(*np.add.reduce(parts)[:-1].tolist())
        if self._groups and self._last.decided > n and self._raise_precision(parts[-1], n - done, pool):
            self._keep_codes(pool)
        return self._last

    def _search(self, start: int, count: int, pairs: float, pool: ThreadPool) -> tuple[Any, ...]:
        """`pairs` is how many centres a row met in the last search. This one can take many times as long."""
        points, k = self._points, self._centers.k
        row_ns = 5 + max(pairs, k / 8) * (0.3 + points.distance_ns / 12)
        # Each task fills tiles, and reads panels, for each group by itself.
        wanted = (
            Filters.SPARSE_TASK_ROWS if points.rows.sparse else Filters.GROUP_TASK_ROWS * (self._groups + 1)
        )
        tasks = min(Filters.TASKS_A_THREAD * pool.size, Filters.FEWEST_TASKS)
        tiles = math.ceil(min(wanted, count / tasks, Filters.LONG_TASK_NS / row_ns) / TILE_HEIGHT)
        worst_ns = k * points.distance_ns if points.rows.sparse else 0  # there is no finer filter
        return pool.total(self._kernel.from_row(start), count, row_ns, tiles * TILE_HEIGHT, worst_ns)

    def _raise_precision(self, totals: tuple[Any, ...], rows: int, pool: ThreadPool) -> bool:
        """Go on to a finer filter, if what this one left of these rows took longer than that adds."""
        d, (now, *finer) = self._points.d, self._filters
        stats, refined = SearchStats(*totals[:-1]), totals[-1]

        def added_ns(name: str | int) -> float:
            # Longer codes may have no room to be kept.
            encoding_ns = rows * d * Filters.ENCODING_NS if self._groups and now in Filters.CODE_BYTES else 0
            return stats.filtered / PANEL_WIDTH * (_panel_ns(name, d) - _panel_ns(now, d)) + encoding_ns

        # Principal filters end in int8, so only those after it leave less to float64.
        precise = [name for name in finer if isinstance(name, str) and name != "int8"]
        if precise and stats.decided * (10 + 0.2 * d) > added_ns(precise[0]):
            self._filters = [*precise]
        elif refined and refined * (15 + Principal.REFINING_NS * d) > added_ns(finer[0]):
            self._filters = finer
        else:
            return False
        self._panels = center_panels(self._filters[0], self._points, self._centers, self._slots)
        self._start_filter(pool)
        return True

    def _start_filter(self, pool: ThreadPool) -> None:
        self._kernel.use(
            Codes(self._panels.filter, self._points.exact_reader), fill_panels(self._panels, pool)
        )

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
