"""The filters of one search by tile, and the probes that tell which of them pay on its points."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from .._core import routes
from .._core.progress import Report, silent
from .._core.resources import ALWAYS_FITS, memory_left
from .._core.threads import ThreadPool
from .._core.tuning import Neighbors
from .._kernels.filters.filter import DifferenceFilter, Filter
from .._kernels.filters.filter_int import NARROW_INT8
from .._kernels.neighbors.pair_filter import PairFilter
from .._kernels.neighbors.points import Points
from .comparison import Comparison
from .filters import Frame, find_frame, new_filter, serving_filters
from .groups import spread
from .principal import WIDTH_STEP, PrincipalAxes, axes_ns, has_axes

# Reads the fresh lists of some queries, and returns those that they leave uncertain.
Uncertain = Callable[[np.ndarray], np.ndarray]

# From the coarsest, with the bytes that each keeps for a value. int8 confirms what passes it in int16.
VALUE_BYTES = {"int8": 5, "int16": 2, "differences": 4}
PROBES = 32
PROBED_QUERIES = 64 * PROBES  # with fewer, a probe would cost too large a share
SAMPLED_ITEMS = 4096


class PairFilters:
    """`names` are those that may pay, from the coarsest. Each is encoded when it is first needed."""

    def __init__(self, points: Points, pool: ThreadPool) -> None:
        self.points, self.pool, d = points, pool, points.d
        room = memory_left() / 2 if points.n * (5 * d + 100) > ALWAYS_FITS else math.inf
        serving = [*serving_filters(d), "differences"]
        self.names = [
            name
            for name, size in VALUE_BYTES.items()
            if name in serving and points.n * (size * d + 100) <= room
        ]
        self.origin, scale = find_frame(partial(points.take, pool=pool), points.n, 2.0**30)
        self._frame = Frame(np.zeros(d), scale)  # since the filters are given points less the origin
        self._made: dict[str, PairFilter] = {}
        self._latest = next((name for name in self.names if name != "int8"), "exact")

    def choose(
        self, queries: np.ndarray, comparison: Comparison, uncertain: Uncertain, report: Report
    ) -> str:
        """The coarsest that decides most of a sample, or "exact". A small search goes as the last one did."""

        def pays(name: str) -> bool:
            if not self._made and min(len(queries), len(comparison.items)) < Neighbors.ENCODING_QUERIES:
                return False
            if len(queries) < PROBED_QUERIES:
                return name == self._latest
            if name == "int8" and self.points.d < Neighbors.INT8_COLUMNS:
                return False
            probes = spread(queries, PROBES)
            filter = self.get(name, *_involved(probes, comparison), report=report)
            filter.allow_measuring()
            comparison.run(filter, probes)
            sample = spread(comparison.items, SAMPLED_ITEMS)
            is_quick = comparison.rescored_share(filter, probes, sample) < Neighbors.MOST_RESCORED[name]
            if is_quick and len(uncertain(probes)) < Neighbors.MOST_UNCERTAIN[name] * PROBES:
                return True
            if name != self.names[-1]:
                self.names = [other for other in self.names if other != name]
                del self._made[name]
            return False

        self._latest = routes.choose(
            "pair_filter", **{name: partial(pays, name) for name in self.names}, exact=True
        )
        return self._latest

    def new(self, name: str) -> Filter:
        return DifferenceFilter(*self._frame) if name == "differences" else new_filter(name, self._frame)

    def get(self, name: str, *chosen: np.ndarray, report: Report = silent) -> PairFilter:
        """The filter of this name, with the codes of the chosen items up to date."""
        finer = self.get("int16", *chosen, report=report) if name == "int8" else None
        if name not in self._made:
            pair_ns = _pair_ns(name, self.points.d)
            self._made[name] = PairFilter(self.new(name), self.points, self.origin, pair_ns, finer)
        return self._encoded(self._made[name], *chosen, report=report)

    def for_search(
        self, name: str, queries: np.ndarray, comparison: Comparison, report: Report
    ) -> PairFilter:
        """That filter, or for int8 one on leading principal coordinates, if it is quicker on a sample."""
        involved = _involved(queries, comparison)
        whole, d = self.get(name, *involved, report=report), self.points.d
        if name != "int8" or not has_axes(d):
            return whole
        best = cache(partial(self._best_width, whole, queries, comparison))
        search_ns = len(queries) * (len(comparison.items) - len(queries) / 2) * whole.pair_ns
        large = d >= Neighbors.AXES_COLUMNS and search_ns > Neighbors.AXES_GAIN * axes_ns(d)
        pays = large and (lambda: best()[0] < whole.pair_ns / Neighbors.AXES_SPEEDUP)
        if routes.choose("pair_scan", axes=pays, whole=True) == "whole":
            return whole
        return self._encoded(self._by_axes(best()[1]), *involved, report=report)

    @cached_property
    def _axes(self) -> PrincipalAxes:
        points, pool = self.points, self.pool
        return PrincipalAxes(lambda rows: points.take(rows, pool) - self.origin, points.n, self._frame)

    def _by_axes(self, width: int) -> PairFilter:
        pair_ns = _pair_ns("int8", width)
        return PairFilter(self._axes.filter(width), self.points, self.origin, pair_ns, self._made["int16"])

    def _best_width(
        self, whole: PairFilter, queries: np.ndarray, comparison: Comparison
    ) -> tuple[float, int]:
        """The least time for a pair, with those that pass, and the number of coordinates that takes it."""
        probes, sample = spread(queries, PROBES), spread(comparison.items, SAMPLED_ITEMS)
        comparison.run(whole, probes)
        passing_ns = Neighbors.REFINED_PAIRS[NARROW_INT8] * whole.pair_ns

        def pair_ns(width: int) -> float:
            filter = self._encoded(self._by_axes(width), probes, sample)
            return filter.pair_ns + comparison.rescored_share(filter, probes, sample) * passing_ns

        widths = self._axes.widths(Neighbors.AXES_SHARES)
        return min(((pair_ns(width), width) for width in widths), default=(math.inf, WIDTH_STEP))

    def _encoded(self, filter: PairFilter, *chosen: np.ndarray, report: Report = silent) -> PairFilter:
        d = self.points.d
        for items in chosen:
            if self.pool.over(
                filter.encode(items), len(items), 100 + 5 * d, worst_ns=d * d / 20, report=report
            ).any():
                filter.use_terms()
        return filter


def _involved(queries: np.ndarray, comparison: Comparison) -> list[np.ndarray]:
    """All queries are among the items, which ascend, or all come after them."""
    return [comparison.items] if queries[0] <= comparison.items[-1] else [queries, comparison.items]


def _pair_ns(name: str, columns: int) -> float:
    return 0.3 + Neighbors.COLUMN_NS[name] * columns
