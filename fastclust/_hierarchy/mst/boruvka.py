"""Boruvka's algorithm. Rows take their edges from lists of neighbours, and search only when those run out."""

from __future__ import annotations

import numpy as np

from ..._core.progress import Report
from ..._core.threads import ThreadPool
from ..._kernels.mst.boruvka import Forest
from ..._kernels.neighbors.knn_lists import NeighborLists
from ..._neighbors.search import Search, SpaceTiles
from ..._neighbors.tree_search import KdTreeSearch
from ..merges import Merges

SAMPLED_ROWS = 256


def boruvka(search: Search, lists: NeighborLists, pool: ThreadPool, report: Report) -> Merges:
    """The tree in no order, from the exact `lists` that the search has made."""
    forest = Forest(lists, pool)
    n = forest.n

    def tick(done: int = 0, total: int = 0) -> None:
        report(n.bit_length() - (forest.count - 1).bit_length(), n.bit_length())

    while forest.count > 1:
        if forest.update():
            if isinstance(search, KdTreeSearch):
                _search_tree(forest, search, tick)
            else:
                _search_tiles(forest, search, pool, tick)
        forest.join()
        tick()
    return Merges(*forest.tree())


def _search_tree(forest: Forest, search: KdTreeSearch, tick: Report) -> None:
    """All components but the largest make certain of their edges."""
    sample = np.sort(forest.labels[:: forest.n // SAMPLED_ROWS + 1])
    forest.rest(sample[(sample.searchsorted(sample, "right") - sample.searchsorted(sample)).argmax()])
    forest.search_tree(search.kernel, search.row_ns(1), tick)


def _search_tiles(forest: Forest, search: SpaceTiles, pool: ThreadPool, tick: Report) -> None:
    """Components join as far as the lists make certain. Only when none can do uncertain rows search again."""
    labels = forest.labels

    def adopt(rows: np.ndarray, exact: bool) -> np.ndarray:
        if not exact:
            np.minimum.at(limits, labels[rows], search.refine(rows, search.lists.keys.shape[1]))
        forest.update(rows)
        rows = forest.uncertain(rows)
        return rows[forest.distances[rows] <= limits[labels[rows]]]

    rows = forest.uncertain(search.items)
    uncertain_counts = np.bincount(labels[rows], minlength=forest.count)
    if not uncertain_counts.all():
        forest.rest(np.flatnonzero(uncertain_counts))
        return
    hardest, limits = uncertain_counts.argmax(), forest.shortest()
    rows = rows[labels[rows] != hardest]
    if search.groups:
        for _ in range(2):  # a component first finds some edge, and then meets all that might hold a shorter
            if len(rows):
                search.groups.find_near(search.lists, rows, labels, limits, pool)
                rows = adopt(rows, False)
    search.find(rows, search.items, adopt, labels, tick)
    forest.rest(hardest)
