"""Linkage of means in many columns, dense or sparse, which find their nearest in lists of candidates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._core import routes
from ..._core.progress import Report
from ..._core.threads import LONGEST_TASK_NS
from ..._core.tuning import Linkage
from ..._kernels.distances.source import Shape
from ..._kernels.distances.sparse_source import SparseSource
from ..._kernels.linkage.clusters import Clusters
from ..._kernels.linkage.means.centroids import DenseMeans, MeanPoints
from ..._kernels.linkage.means.sparse_centroids import SparseMeans
from ..._kernels.linkage.merge_loop import Outcome
from ..._kernels.linkage.nn_lists import ListLoop
from ..._kernels.linkage.scan_filter import ScanFilter
from ..._kernels.neighbors.points import Points
from ..._neighbors.pair_filters import PairFilters
from ..._neighbors.tiles import TileSearch
from ..merges import Merges
from .job import Job

SPARSE_SHAPES = {"euclidean": Shape.ROOT, "sqeuclidean": Shape.SUM, "cosine": Shape.HALF}
ROW_BYTES, VALUE_BYTES, SCANNED_VALUE_BYTES, STORED_VALUE_BYTES = 450, 6, 5, 100
LIST_WIDTH = 16
# A search by tile serves this share of the clusters, or this many, by their keys.
URGENT_SHARE, URGENT_CLUSTERS = 0.15, 1200
MOST_SCANNED_VALUES = 2e7
# Between two searches by tile, single scans may take as long as this many, or this long.
SCANS_BETWEEN_TILES = 64
NS_BETWEEN_TILES = 1e6


def merge_by_lists(job: Job) -> Merges:
    space, advice = job.space, "merge k-means centres instead of rows"
    if isinstance(space.source, SparseSource):
        starts, columns, values, d = space.source.arrays()
        job.require_memory(space.n * ROW_BYTES + len(values) * STORED_VALUE_BYTES, advice)
        pairs, costs = _merge(SparseMeans(job.method, job.moments(), starts, columns, values, d), None, job)
        return Merges(pairs, replace(space, shape=SPARSE_SHAPES[space.metric]).finish(costs))
    value_bytes = VALUE_BYTES + SCANNED_VALUE_BYTES * _filters_scans(job)
    job.require_memory(space.n * (ROW_BYTES + value_bytes * space.d), advice)
    means = DenseMeans(job.method, job.moments(), space.readers[0])
    pairs, costs = _merge(means, MeanPoints(means), job)
    return Merges(pairs, space.finish(costs))


def _merge(means: Clusters, points: Points | None, job: Job) -> tuple[np.ndarray, np.ndarray]:
    search = TileSearch(means, LIST_WIDTH, job.pool, points)
    loop = ListLoop(means, search.lists, points, job.pool)
    loop.allow_scans(_scan_filters(search.filters, job) if search.filters and _filters_scans(job) else [])
    first_pass = 0.55 if job.reducible else 0.3
    search.find(loop.items(), loop.items(), loop.adopt, report=job.stages.until(first_pass))

    def progress() -> Report:
        return job.stages.until(1 - (1 - first_pass) * (loop.count / loop.n) ** 2)

    def round_pays(least_share: float) -> bool:
        paid = job.reducible and loop.count > Linkage.FEW_LISTED_CLUSTERS and loop.merge_round(least_share)
        loop.refresh(job.stages.tick)
        return paid

    while loop.count > 1:
        if round_pays(Linkage.LEAST_SHARE_BEFORE_A_SEARCH):
            continue
        items = loop.items()
        search.find(_most_urgent(loop, items), items, loop.adopt, report=progress())
        if round_pays(Linkage.LEAST_LIST_ROUND_SHARE):
            continue
        loop.queue()
        loop.patience = max(SCANS_BETWEEN_TILES, int(NS_BETWEEN_TILES / (loop.count * means.pair_ns)))
        while loop.merge_closest(LONGEST_TASK_NS) == Outcome.PAUSED:
            progress()(1, 1)
    return loop.merges()


def _most_urgent(loop: ListLoop, items: np.ndarray) -> np.ndarray:
    """Of the clusters whose lists have run out, those with the lowest keys.

    The others would list the same few hubs again, and lose them before their own turn comes.
    """
    return loop.unlisted(items, loop.key_above(max(URGENT_SHARE, URGENT_CLUSTERS / loop.count), items))


def _filters_scans(job: Job) -> bool:
    """Whether scans get a rounded copy of the means. A reducible method scans too seldom for a large one."""
    return not job.reducible or job.space.n * job.space.d <= MOST_SCANNED_VALUES


def _scan_filters(filters: PairFilters, job: Job) -> list[Callable[[], ScanFilter]]:
    int8_pays = job.space.d >= Linkage.INT8_COLUMNS if "int8" in filters.names else None
    route = routes.choose("scan", int8=int8_pays, differences=True)
    names = ["int8", "differences"] if route == "int8" else [route]
    return [
        partial(ScanFilter, filters.points, filters.origin, filters.new(name), job.pool) for name in names
    ]
