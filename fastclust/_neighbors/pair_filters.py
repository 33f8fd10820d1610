"""The filters of one search by tile, and the probes that tell which of them pay on its points."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from .._core import routes
from .._core.progress import Report, silent
from .._core.resources import ALWAYS_FITS, memory_left
from .._core.threads import ThreadPool
from .._core.tuning import Neighbors
from .._kernels.filters.filter_int import NARROW_INT8
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.pair_filter import PairFilter
from .._kernels.neighbors.points import Points
from .comparison import Comparison
from .filters import Frame, find_frame, new_filter, serving_filters
from .principal import PrincipalAxes, axes_ns, has_axes

# Reads the fresh lists of some queries, and returns those that they leave uncertain.
Uncertain = Callable[[np.ndarray], np.ndarray]

# From the coarsest, with the bytes that each keeps for a value. int8 confirms what passes it in int16.
VALUE_BYTES = {"int8": 4, "int16": 2, "float32": 4}
PROBES = 32
PROBED_QUERIES = 64 * PROBES  # with fewer, a probe would cost too large a share
SAMPLED_ITEMS = 4096


class PairFilters:
    """`names` are those that may pay, from the coarsest. Each is encoded when it is first needed."""

    def __init__(self, points: Points, pool: ThreadPool) -> None:
        self.points, self.pool, d = points, pool, points.d
        room = memory_left() / 2 if points.n * (4 * d + 100) > ALWAYS_FITS else math.inf
        self.names = [
            name
            for name, size in VALUE_BYTES.items()
            if name in serving_filters(d) and points.n * (size * d + 100) <= room
        ]
        self._origin, scale = find_frame(points.take, points.n, 2.0**30)
        self._frame = Frame(np.zeros(d), scale)  # since the filters are given points less the origin
        self._made: dict[str, PairFilter] = {}
        self._unfiltered = 0  # queries, while no filter was worth its encoding
        self._tried_axes = False

    def choose(
        self, queries: np.ndarray, comparison: Comparison, uncertain: Uncertain, report: Report
    ) -> str:
        """The coarsest that decides most of a sample, or "exact", as when groups lie far apart."""
        self._unfiltered += min(len(queries), len(comparison.items)) + Neighbors.PACKING_QUERIES

        def pays(name: str) -> bool:
            if self._unfiltered < Neighbors.ENCODING_QUERIES:
                return False
            if len(queries) < PROBED_QUERIES:
                return name != "int8" or name in self._made
            if name == "int8" and self.points.d < Neighbors.INT8_COLUMNS:
                return False
            probes = _spread(queries, PROBES)
            passed = comparison.run(self.get(name, probes, comparison.items, report=report), probes)
            decides = len(uncertain(probes)) < Neighbors.MOST_UNCERTAIN[name] * PROBES
            if decides and (name != "int8" or passed < Neighbors.MOST_CONFIRMED):
                return True
            if name != self.names[-1]:
                self.names = [other for other in self.names if other != name]
                del self._made[name]
            return False

        return routes.choose("pair_filter", **{name: partial(pays, name) for name in self.names}, exact=True)

    def get(self, name: str, *chosen: np.ndarray, report: Report = silent) -> PairFilter:
        """The filter of this name, with the codes of the chosen items up to date."""
        finer = self.get("int16", *chosen, report=report) if name == "int8" else None
        if name not in self._made:
            codec, pair_ns = new_filter(name, self._frame), _pair_ns(name, self.points.d)
            self._made[name] = PairFilter(codec, self.points, self._origin, pair_ns, finer)
        return self._encoded(self._made[name], *chosen, report=report)

    def try_axes(self, queries: np.ndarray, comparison: Comparison) -> None:
        """From now on scan only leading principal coordinates, if few enough pairs pass for a sample."""
        d, whole_ns = self.points.d, _pair_ns("int8", self.points.d)
        if self._tried_axes or not has_axes(d):
            return
        self._tried_axes, best = True, cache(partial(self._best_axes, queries, comparison))
        search_ns = len(queries) * (len(comparison.items) - len(queries) / 2) * whole_ns
        large = d >= Neighbors.AXES_COLUMNS and search_ns > Neighbors.AXES_GAIN * axes_ns(d)
        pays = large and (lambda: best()[0] < whole_ns / Neighbors.AXES_SPEEDUP)
        if routes.choose("pair_scan", axes=pays, whole=True) == "axes":
            self._made["int8"] = best()[1]

    def _best_axes(self, queries: np.ndarray, comparison: Comparison) -> tuple[float, PairFilter]:
        """The filter that would take least for a pair, with those that pass it, and that time."""
        points, best = self.points, self.get("int8", queries, comparison.items)
        probes, sample = _spread(queries, PROBES), _spread(comparison.items, SAMPLED_ITEMS)
        comparison.run(best, probes)
        frozen = NeighborLists(comparison.lists.rank, 1)  # take nothing, so that their radii stay
        frozen.keys[probes], frozen.radius[probes] = -1, comparison.lists.radii(probes)
        trial, least_ns = replace(comparison, lists=frozen, items=sample), math.inf
        passing_ns = Neighbors.REFINED_PAIRS[NARROW_INT8] * _pair_ns("int8", points.d)
        axes = PrincipalAxes(lambda rows: points.take(rows) - self._origin, points.n, self._frame)
        for width in axes.widths():
            pair_ns = _pair_ns("int8", width)
            filter = PairFilter(axes.filter(width), points, self._origin, pair_ns, self._made["int16"])
            passed = trial.run(self._encoded(filter, probes, sample), probes, afresh=False)
            if (ns := filter.pair_ns + passed * passing_ns) < least_ns:
                least_ns, best = ns, filter
        return least_ns, best

    def _encoded(self, filter: PairFilter, *chosen: np.ndarray, report: Report = silent) -> PairFilter:
        d = self.points.d
        for items in chosen:
            if self.pool.over(
                filter.encode(items), len(items), 20 + 2 * d, worst_ns=d * d / 20, report=report
            ).any():
                filter.use_terms()
        return filter


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(items))
    return items[np.arange(count) * len(items) // count]


def _pair_ns(name: str, columns: int) -> float:
    return 0.3 + Neighbors.COLUMN_NS[name] * columns
