"""The linkages that need only each cluster's mean, and so no matrix."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.progress import Report
from ..._core.resources import memory_left
from ..._core.threads import LONGEST_TASK_NS, SERIAL, ThreadPool
from ..._input.rows import Rows
from ..._kernels.distances.source import Shape
from ..._kernels.distances.sparse_source import SparseSource
from ..._kernels.linkage.means.centroids import DenseMeans, MeanPoints, Means, Rule
from ..._kernels.linkage.means.merge_loop import Clusters
from ..._kernels.linkage.means.nn_kdtree import BoxedClusters
from ..._kernels.linkage.means.nn_lists import LIST_WIDTH, ListedClusters
from ..._kernels.linkage.means.nn_scan import PackedClusters
from ..._kernels.linkage.means.sparse_centroids import SparseMeans
from ..._metrics import SQUARES, Space
from ..._neighbors.kdtree import build_kdtree
from ..._neighbors.tiles import TileSearch
from ..._neighbors.tree_search import COLUMN_LIMIT, KdTreeSearch
from ..merges import INVERTING_METHODS, Merges, merge_copies_first

SPARSE_SHAPES = {"euclidean": Shape.ROOT, "sqeuclidean": Shape.SUM, "cosine": Shape.HALF}

# The sweep of bench/test_trees.py sets these, and the four choices below.
PACKED_COLUMNS = 40
SPARSE_MATRIX_SHARE = 0.25  # of the memory that the process may use
# A round that merges less than this share of the clusters gives way to merging the closest pair first.
LEAST_ROUND_SHARE = 0.02
FEW_CLUSTERS = 300  # merge in one go, the closest pair first
REBUILD_SHARE = 0.5  # of a kd-tree's clusters are left when it is rebuilt
QUEUED_SHARE = 0.25  # of the keys are queued between two searches on all threads
UNSURE_SHARE = 0.4  # of the lists may run out before rounds stop for a search by tile
# Between two searches by tile, single scans may take as long as this many, or this long.
SCANS_BETWEEN_TILES = 64
NS_BETWEEN_TILES = 1e6


def suits_kdtree(points: np.ndarray, rule: Rule, pool: ThreadPool) -> bool:
    most_share = 0.15 if rule in (Rule.CENTROID, Rule.MEDIAN) else 0.01  # by tile they scan for each merge
    n, d = points.shape
    search = KdTreeSearch(Rows(points, n, d).reader(), n, SQUARES, leaf_size(d), pool)
    return d <= 6 or (d <= COLUMN_LIMIT and search.prunes(most_share))


def matrix_is_quicker(space: Space, method: str) -> bool:
    if space.points is None:  # sparse means fill up, and centroid and median scan them for each merge
        most = 30_000 if method in INVERTING_METHODS else 12_000
        return space.n <= 2000 or (space.n <= most and 8 * space.n**2 <= SPARSE_MATRIX_SHARE * memory_left())
    d = space.points.shape[1]
    return d > PACKED_COLUMNS and space.n <= (1000 if d <= 64 else 2000)


def suits_packing(n: int, d: int) -> bool:
    return d <= PACKED_COLUMNS and n <= min(700 * d, 5000)


def leaf_size(d: int) -> int:
    return 32 if d <= 3 else 64


def has_means(space: Space, method: str) -> bool:
    """Whether the distance of two clusters follows from their means, and the rows are at hand."""
    if isinstance(space.source, SparseSource):
        linear = space.metric in ("sqeuclidean", "cosine")
    elif space.points is not None:
        linear = space.linear
    else:
        return False
    return linear if method == "average" else method.upper() in Rule.__members__


def merge_means(
    space: Space, method: str, weights: np.ndarray | None, pool: ThreadPool, report: Report
) -> Merges:
    """Ward, centroid or median under the Euclidean metric, or average under a linear one."""
    rule = Rule[method.upper()]

    def merge_distinct(points: np.ndarray, weights: np.ndarray | None) -> Merges:
        means = DenseMeans(rule, points, weights)
        if suits_packing(means.n, means.d):
            return _merge_packed(means, report)
        return (_merge_in_kdtree if suits_kdtree(points, rule, pool) else _merge_by_tile)(means, pool, report)

    if isinstance(space.source, SparseSource):
        pairs, costs = _merge_by_tile(SparseMeans(rule, *space.source.arrays(), weights), pool, report)
        space = replace(space, shape=SPARSE_SHAPES[space.metric])
    else:
        assert space.points is not None
        pairs, costs = merge_copies_first(space.points, weights, merge_distinct, pool, report)
    return Merges(pairs, space.finish(costs))


def _in_parts(
    pool: ThreadPool, task: Callable[[np.ndarray], Any], items: np.ndarray, item_ns: float
) -> list[Any]:
    return pool.over(lambda start, stop: task(items[start:stop]), len(items), item_ns)


def _merge_round(clusters: Clusters, items: np.ndarray) -> bool:
    """Merge all reciprocal pairs. False if they were too few for rounds to pay."""
    _in_parts(SERIAL, clusters.merge_reciprocal, items, 20 + clusters.means.pair_ns)
    return len(items) - clusters.count >= LEAST_ROUND_SHARE * len(items)


def _merge_packed(means: DenseMeans, report: Report) -> Merges:
    clusters = PackedClusters(means)
    items = clusters.items()
    clusters.refresh(items)
    clusters.queue(items)
    while clusters.queued:
        clusters.merge_closest(LONGEST_TASK_NS)
        report(means.n - clusters.count, means.n - 1)
    return Merges(*clusters.merges())


def _merge_in_kdtree(means: DenseMeans, pool: ThreadPool, report: Report) -> Merges:
    """Each tree serves until its clusters have thinned out."""
    n, d = means.n, means.d
    items, stages = np.arange(n, dtype=np.int64), []
    earlier: Clusters | None = None
    while len(items) > 1:
        points = means.positions(items)
        tree = build_kdtree(Rows(points, *points.shape).reader(), len(items), leaf_size(d), pool)
        items, search_ns = items.take(tree.order), min(100 * 1.7**d, len(items) * d)
        means, source = DenseMeans(means.rule, points, None), means
        pool.over(partial(means.copy, source, items), means.n, 20 * d)
        clusters = BoxedClusters(means, tree, search_ns)
        clusters.renumber(items, earlier)
        del source
        earlier = clusters
        pool.over(clusters.pack, means.n, 5 * d)
        clusters.enclose()
        _thin_out(clusters, search_ns, pool, lambda left: report(n - left, n - 1))
        stages.append(clusters.merges())
        items = clusters.items()
    return Merges.joined(stages)


def _thin_out(
    clusters: BoxedClusters, search_ns: float, pool: ThreadPool, report: Callable[[int], object]
) -> None:
    floor = int(REBUILD_SHARE * clusters.count) if clusters.count > FEW_CLUSTERS else 1
    in_rounds = clusters.reducible and clusters.count > FEW_CLUSTERS
    while clusters.count > floor:
        items = clusters.items()
        if not in_rounds:  # a stale key is still a lower bound, so a high one can wait
            items = clusters.lowest(items, QUEUED_SHARE if len(items) > FEW_CLUSTERS else 1)
        _in_parts(pool, clusters.refresh, items, search_ns)
        if in_rounds:
            in_rounds = _merge_round(clusters, items)
        else:
            clusters.queue(items)
            while clusters.queued:
                clusters.merge_closest(LONGEST_TASK_NS)
        report(clusters.count)


def _merge_by_tile(means: Means, pool: ThreadPool, report: Report) -> Merges:
    n = means.n
    search = TileSearch(means, LIST_WIDTH, pool, MeanPoints(means) if isinstance(means, DenseMeans) else None)
    clusters, rows = ListedClusters(means, search.lists, search.points), np.arange(n, dtype=np.int64)
    search.find(rows, rows, clusters.adopt, report=lambda done, total: report(n * done // total, 2 * n - 1))

    def refresh(patience: float) -> np.ndarray:
        """Search again if more than this share of the lists has run out."""
        items = clusters.items()
        unsure = np.concatenate(_in_parts(pool, clusters.refresh, items, 100 + 8 * means.pair_ns))
        if len(unsure) > patience * len(items):
            search.find(unsure, items, clusters.adopt)
        return items

    while clusters.count > 1:
        patience = 0.0
        while clusters.reducible and clusters.count > FEW_CLUSTERS:
            paid = _merge_round(clusters, refresh(patience))
            report(2 * n - clusters.count, 2 * n - 1)
            if not (paid or patience):
                break
            patience = UNSURE_SHARE if paid else 0
        if clusters.count > 1:
            clusters.queue(refresh(0))
        scans_ns = max(SCANS_BETWEEN_TILES * clusters.count * means.pair_ns, NS_BETWEEN_TILES)
        steps = math.ceil(scans_ns / LONGEST_TASK_NS)
        for _ in range(steps):
            clusters.merge_closest(scans_ns / steps)
        report(2 * n - clusters.count, 2 * n - 1)
    return Merges(*clusters.merges())
