"""Spares single linkage most of its later searches when clusters lie apart.

The lists of a separate cluster's rows all run out at once. But if the first search has noted the least
distance of each two rough groups of rows, they need only meet the few nearest groups again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..._core.progress import Report
from ..._core.threads import LONGEST_TASK_NS, ThreadPool
from ..._kernels.distances.source import Source
from ..._kernels.linkage.means.centroids import DenseMeans
from ..._kernels.mst.components import Forest
from ..._kernels.neighbors.knn_tiles import PairFilter
from ..._kmeans.api import kmeans
from ..._neighbors.tiles import PANEL_ROWS, Adopt, NeighborSearch, even_blocks, split

# The mixtures and separated clusters of bench/test_trees.py set these.
FEWEST_ROWS = 8000
ROWS_IN_A_GROUP = 80
MOST_GROUPS = 256
SAMPLED_ROWS = 16  # for each group
ITERATIONS = 2
LEAST_SHARE = 1 / 64  # of all rows, that a query meets
MOST_OF_A_FULL_SEARCH = 0.6
PART_NS = 100e3


def rough_groups(points: np.ndarray, pool: ThreadPool) -> np.ndarray:
    """A group for each row. They change how long a search takes, never what it finds."""
    k = min(len(points) // ROWS_IN_A_GROUP, MOST_GROUPS)
    sample = points[:: len(points) // (k * SAMPLED_ROWS)]
    fit = kmeans(sample, k, algorithm="lloyd", restarts=1, max_iter=ITERATIONS, threads=pool.size)
    return fit.predict(points, threads=pool.size)


def search_for(source: Source, width: int, pool: ThreadPool) -> NeighborSearch:
    if isinstance(source, DenseMeans) and source.n >= FEWEST_ROWS:
        return GroupedSearch(source, width, pool)
    return NeighborSearch(source, width, pool)


class GroupedSearch(NeighborSearch):
    """The search of dense rows, which can also be kept to the nearest groups."""

    filter: PairFilter

    def __init__(self, source: DenseMeans, width: int, pool: ThreadPool) -> None:
        super().__init__(source, width, pool)
        rough = rough_groups(source.anchors, pool)
        self.order = rough.argsort(kind="stable")
        # A group that spans two blocks counts as two, so that no two tasks write the same floor.
        blocks = even_blocks(self.order, self.filter.pair_ns)
        self.members = [part for block in blocks for part in _runs(block, rough[block])]
        self.sizes = np.array([len(part) for part in self.members])
        self.groups = np.empty(source.n, np.int32)
        self.groups[self.order] = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.floors: np.ndarray | None = None
        self.components, self.attempts = source.n, 0

    def find_all(self, adopt: Adopt, report: Report) -> None:
        rows, places = self.order, self.order.argsort().astype(np.int32)  # searches follow the labels
        if not self._filter_helps(self.filter, rows, rows, places, adopt):
            self._search(self.blocks, rows, rows, places, adopt, report)
            return
        floors = np.full((len(self.sizes),) * 2, np.inf)
        self.filter.watch(self.groups, floors)
        unsure = self._search(self.filter, rows, rows, places, adopt, report)
        self.filter.watch(None, None)
        self.floors = np.minimum(floors, floors.T)
        if len(unsure):
            self._search(self.blocks, unsure, rows, places, adopt)

    def find_nearby(self, queries: np.ndarray, forest: Forest) -> bool:
        """Refill the lists of the queries from the nearest groups. False if a full search would be better.

        A component that knows no edge first finds one, and then meets each group that might hold a shorter.
        """
        self.attempts = self.attempts + 1 if forest.count == self.components else 1
        self.components, labels, radius = forest.count, forest.labels, self.candidates.radius
        if self.floors is None or self.attempts > 2:
            return False
        full_ns = len(queries) * (len(labels) - len(queries) / 2) * self.filter.pair_ns
        tasks, spent_ns = [], 0.0
        for part, near, floor in self._surroundings(queries, forest, self.floors):
            query_ns = self.sizes[near].sum() * self.filter.pair_ns
            spent_ns += PART_NS + (len(part) + PANEL_ROWS / 2) * query_ns
            if spent_ns > MOST_OF_A_FULL_SEARCH * full_ns:
                return False
            size = PANEL_ROWS * math.ceil(LONGEST_TASK_NS / query_ns / PANEL_ROWS)
            tasks += [(piece, near, floor) for piece in split(part, size)]

        def search(task: tuple[np.ndarray, np.ndarray, float]) -> None:
            part, near, floor = task
            others = np.concatenate([self.members[group] for group in near.tolist()])
            self.filter.compare(part, others[labels[others] != labels[part[0]]], labels, False)
            radius[part] = np.minimum(radius[part], floor)
            forest.adopt(part, False)

        self.candidates.reset(queries)
        self.pool.map(search, tasks)
        return True

    def _surroundings(
        self, queries: np.ndarray, forest: Forest, floors: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """The queries in parts of one label and group, with the groups to meet and a floor for the rest."""
        n_groups = len(floors)
        cells = forest.labels.astype(np.int64) * n_groups + self.groups
        every_cell, queries = np.sort(cells), queries[cells[queries].argsort(kind="stable")]
        for part in _runs(queries, cells[queries]):
            label, group = divmod(int(cells[part[0]]), n_groups)
            bounds = every_cell.searchsorted(label * n_groups + np.arange(n_groups + 1))
            foreign = self.sizes - (bounds[1:] - bounds[:-1])
            ranking = floors[group].argsort(kind="stable")
            ranking = ranking[foreign[ranking] > 0]
            taken = foreign[ranking].cumsum().searchsorted(LEAST_SHARE * len(cells)) + 1
            if (shortest := forest.shortest_edges[label]) < math.inf:
                taken = max(taken, floors[group, ranking].searchsorted(shortest, "right"))
            yield part, ranking[:taken], floors[group, ranking[taken]] if taken < len(ranking) else math.inf


def _runs(items: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    return np.split(items, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
