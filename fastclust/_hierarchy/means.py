"""The linkages that need only each cluster's mean, and so no matrix."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._kdtree import build_kdtree
from .._kernels.boxed import BoxedClusters
from .._kernels.listed import LIST_WIDTH, ListedClusters
from .._kernels.means import DenseMeans, Means, Rule
from .._kernels.merging import Clusters
from .._kernels.source import Shape
from .._kernels.sparse_means import SparseMeans
from .._kernels.sparse_source import SparseSource
from .._metrics import Space
from .._progress import Report
from .._rows import Rows
from .._threads import ALONE, LONGEST_TASK_NS, Team
from .merges import Merges, merge_copies_first
from .neighbors import NeighborSearch

SPARSE_SHAPES = {"euclidean": Shape.ROOT, "sqeuclidean": Shape.SUM, "cosine": Shape.HALF}

# The sweep of bench/test_trees.py sets these.
# A round that merges less than this share of the clusters gives way to merging the closest pair first.
LEAST_ROUND_SHARE = 0.02
# A kd-tree is rebuilt when this share of its clusters is left, unless it is small.
REBUILD_SHARE = 0.6
SMALL_TREE = 400
QUEUED_SHARE = 0.2
SMALL_QUEUE = 400
# Between two searches by tile, single scans may take as long as this many, or this long.
SCANS_BETWEEN_TILES = 64
NS_BETWEEN_TILES = 1e6


def suits_kdtree(n: int, d: int) -> bool:
    return d <= 16 and (d <= 3 or n > 2 ** (d + 6))


def leaf_size(d: int) -> int:
    return 32 if d <= 3 else 64


def has_means(space: Space, method: str) -> bool:
    """Whether the distance of two clusters follows from their means, and the rows are at hand to make those."""
    if isinstance(space.source, SparseSource):
        linear = space.metric in ("sqeuclidean", "cosine")
    elif space.points is not None:
        linear = space.linear
    else:
        return False
    return linear if method == "average" else method.upper() in Rule.__members__


def merge_means(space: Space, method: str, weights: np.ndarray | None, team: Team, report: Report) -> Merges:
    """Ward, centroid or median under the Euclidean metric, or average under a linear one."""
    rule = Rule[method.upper()]
    # Only the ratios of weights choose merges, so their size is kept out of the squares.
    unit = 1.0 if weights is None else float(weights.max())
    weights = np.ones(space.n) if weights is None else weights / unit

    def merge_distinct(points: np.ndarray, weights: np.ndarray) -> Merges:
        merge = _merge_in_kdtree if suits_kdtree(*points.shape) else _merge_by_tile
        return merge(DenseMeans(rule, points, weights), team, report)

    if isinstance(space.source, SparseSource):
        pairs, costs = _merge_by_tile(SparseMeans(rule, *space.source.arrays(), weights), team, report)
        space = replace(space, shape=SPARSE_SHAPES[space.metric])
    else:
        pairs, costs = merge_copies_first(space.points, weights, merge_distinct, team)
    heights = space.finish(costs)
    if rule == Rule.WARD and unit != 1:
        heights *= math.sqrt(unit)
    return Merges(pairs, heights)


def _merge_round(clusters: Clusters, items: np.ndarray) -> bool:
    """Merge all reciprocal pairs. False if they were too few for rounds to pay."""
    ALONE.over(lambda a, b: clusters.merge_reciprocal(items[a:b]), len(items), 20 + clusters.means.pair_ns)
    return len(items) - clusters.count >= LEAST_ROUND_SHARE * len(items)


def _merge_in_kdtree(means: DenseMeans, team: Team, report: Report) -> Merges:
    """Each tree serves until its clusters have thinned out."""
    n, d = means.n, means.d
    items = rows = np.arange(n, dtype=np.int64)
    heights = np.zeros(n)
    stages = []
    while len(items) > 1:
        points = means.positions(items)
        tree = build_kdtree(Rows(points, *points.shape).reader(), len(items), leaf_size(d), team)
        means, search_ns = means.take(items[tree.order]), min(100 * 1.7**d, len(items) * d)
        clusters = BoxedClusters(means, rows[tree.order], heights[tree.order], tree, search_ns)
        ALONE.over(clusters.pack, means.n, 5 * d)
        _thin_out(clusters, search_ns, team, lambda left: report(n - left, n - 1))
        stages.append(clusters.merges())
        items = clusters.items()
        rows, heights = clusters.origins(items)
    return Merges.joined(stages)


def _thin_out(clusters: BoxedClusters, search_ns: float, team: Team, report: Callable[[int], object]) -> None:
    floor = int(REBUILD_SHARE * clusters.count) if clusters.count > SMALL_TREE else 1
    in_rounds = clusters.reducible and clusters.count > SMALL_TREE
    while clusters.count > floor:
        items = clusters.items()
        team.over(lambda a, b, items=items: clusters.refresh(items[a:b]), len(items), search_ns)
        if in_rounds:
            in_rounds = _merge_round(clusters, items)
        else:
            clusters.queue(items, QUEUED_SHARE if len(items) > SMALL_QUEUE else 1)
            while clusters.queued:
                clusters.merge_closest(LONGEST_TASK_NS)
        report(clusters.count)


def _merge_by_tile(means: Means, team: Team, report: Report) -> Merges:
    n = means.n
    search = NeighborSearch(means, LIST_WIDTH, team)
    clusters = ListedClusters(means, search.candidates, search.screen)
    labels = search.candidates.rank

    def refresh() -> np.ndarray:
        items = clusters.items()
        unsure = np.concatenate(team.over(lambda a, b: clusters.refresh(items[a:b]), len(items), 100 + 8 * means.pair_ns))
        if len(unsure):
            search.find(unsure, items, labels, clusters.adopt)
        DEBUG and print(len(items), len(unsure), in_rounds)
        return items

    items = clusters.items()
    search.find(items, items, labels, clusters.adopt, lambda done, total: report(n * done // total, 2 * n - 1))
    in_rounds = clusters.reducible
    while clusters.count > 1:
        items = refresh()
        scans_ns = SCANS_BETWEEN_TILES * len(items) * means.pair_ns
        if in_rounds and scans_ns > NS_BETWEEN_TILES:
            in_rounds = _merge_round(clusters, items)
        else:
            clusters.queue(items)
            steps = math.ceil(scans_ns / LONGEST_TASK_NS)
            for _ in range(steps):
                clusters.merge_closest(max(scans_ns / steps, NS_BETWEEN_TILES))
            in_rounds = clusters.reducible
        report(2 * n - clusters.count, 2 * n - 1)
    return Merges(*clusters.merges())
DEBUG=0
