"""Minimum spanning trees in O(n) memory. Each edge has its lower row first."""

from __future__ import annotations

import numpy as np

from ..._core.progress import Report, silent
from ..._core.threads import LONGEST_TASK_NS, ThreadPool
from ..._input.rows import Rows
from ..._kernels.distances.all_pairs import CondensedWriter
from ..._kernels.distances.source import PrecomputedSource, RowSource, Source
from ..._kernels.linkage.means.centroids import DenseMeans, Means, Rule
from ..._kernels.mst.boruvka import LIST_WIDTH, TreeSearch
from ..._kernels.mst.components import Forest
from ..._kernels.mst.prim import Prim, SourcePrim
from ..._kernels.neighbors.knn_lists import NeighborLists
from ..._metrics import SQUARES, Space
from ..._metrics.all_pairs import run_sweep
from ..._neighbors.kdtree import build_kdtree
from ..._neighbors.probe import kdtree_prunes
from ..merges import Merges, merge_copies_first
from .groups import GroupedSearch, search_for

# The sweep of bench/test_trees.py sets these, and the three choices below.
TILE_CANDIDATES = 8
FEW_COLUMNS = 9
PRIM_COLUMNS = 40


def suits_kdtree(points: np.ndarray, norm: int, pool: ThreadPool) -> bool:
    most_share = 0.1 if norm == SQUARES else 0.4  # the other norms have no float32 tile
    return points.shape[1] <= FEW_COLUMNS or kdtree_prunes(points, norm, most_share, pool)


def suits_prim(space: Space) -> bool:
    """Whether the rows are so few that it is quickest to try all pairs."""
    source = space.source
    if space.given is not None:
        return source.n <= 2200
    if not (isinstance(source, RowSource) and source.d <= PRIM_COLUMNS):
        return source.n <= 2000
    if space.norm is None:  # a formula has neither kd-tree nor filter, but the tile has threads
        return source.n <= max(12_000 / (source.pair_ns - 1.7), 900)
    return source.n <= min(400 + 250 * source.d, 2000)


def leaf_size(d: int) -> int:
    return 48 if d <= 3 else 64


def spanning_tree(space: Space, pool: ThreadPool, report: Report = silent) -> Merges:
    """The edges by length, then by lower row, then by higher. That order also decides between tied trees."""
    return _edges(space, pool, report).by_height(pool).with_ties_by_row()


def _edges(space: Space, pool: ThreadPool, report: Report) -> Merges:
    points, norm = space.points, space.norm
    if suits_prim(space) or space.metric == "callable":
        return _prim(space, pool, report)
    if points is not None and norm is not None and (norm == SQUARES or suits_kdtree(points, norm, pool)):

        def span(distinct: np.ndarray, weights: np.ndarray | None) -> Merges:
            if norm != SQUARES or suits_kdtree(distinct, norm, pool):
                return _boruvka_by_kdtree(distinct, norm, pool, report)
            squares = DenseMeans(Rule.CENTROID, distinct, None)
            return _boruvka_by_tile(squares, pool, report)

        edges, sums = merge_copies_first(points, None, span, pool, report)
        return Merges(edges, space.finish(sums))
    edges, lengths = _boruvka_by_tile(space.source, pool, report)
    return Merges(edges, space.restore(lengths))


def _prim(space: Space, pool: ThreadPool, report: Report) -> Merges:
    n, source = space.n, space.source
    prim: Prim
    if space.metric in ("precomputed", "callable"):
        prim = SourcePrim(source)
    else:  # whole blocks of distances come far quicker than single lines
        condensed = np.empty(n * (n - 1) // 2)
        run_sweep(CondensedWriter(source, np.arange(n, dtype=np.int64), condensed), pool, silent)
        prim = SourcePrim(PrecomputedSource(condensed, n, 1))
    while prim.left:
        prim.grow(int(LONGEST_TASK_NS / (n * source.pair_ns)) + 1)
        report(n - 1 - prim.left, n - 1)
    return Merges(prim.edges, space.restore(prim.lengths))


def _boruvka_by_kdtree(points: np.ndarray, norm: int, pool: ThreadPool, report: Report) -> Merges:
    n, d = points.shape
    tree = build_kdtree(Rows(points, n, d).reader(), n, leaf_size(d), pool)
    forest = Forest(NeighborLists(tree.order, LIST_WIDTH))
    search = TreeSearch(tree, points, norm, forest)
    leaves = len(tree.leaves)
    leaf_ns = n / leaves * min(50 * 1.8**d, n * d)
    pool.over(search.pack, leaves, 2 * d * n / leaves)
    pool.over(search.list_neighbors, leaves, leaf_ns)
    while forest.count > 1:
        pool.over(forest.update, n, 3)
        forest.propose()
        if forest.count < n:
            forest.rest(forest.largest())
            search.label_nodes()
            for finders in pool.over(search.search, leaves, leaf_ns / 2):
                forest.propose(finders)
        forest.join()
        report(n - forest.count, n - 1)
    return Merges(*forest.tree())


def _boruvka_by_tile(source: Source, pool: ThreadPool, report: Report) -> Merges:
    """Components join as far as the lists make certain. Only then do doubtful rows search again."""
    n = source.n
    search = search_for(source, TILE_CANDIDATES, pool)
    forest = Forest(search.candidates, source if isinstance(source, Means) else None)
    rows, labels = np.arange(n, dtype=np.int64), forest.labels
    search.find_all(forest.adopt, lambda done, total: report(n * done // total, 2 * n - 1))
    while forest.count > 1:
        pool.over(forest.update, n, 20 * source.pair_ns)
        forest.propose()
        doubtful = forest.doubtful()
        doubts = np.bincount(labels[doubtful], minlength=forest.count)
        if not doubts.all():
            forest.rest(np.flatnonzero(doubts))
        elif isinstance(search, GroupedSearch) and search.find_nearby(doubtful, forest):
            continue
        else:
            hardest = doubts.argmax()
            search.find(doubtful[labels[doubtful] != hardest], rows, labels, forest.adopt)
            forest.propose()
            forest.rest(hardest)
        forest.join()
        report(2 * n - forest.count, 2 * n - 1)
    return Merges(*forest.tree())
