"""Spares single linkage most of its later searches when clusters lie apart.

The lists of a separate cluster's rows all run out at once. But if the first search has noted the least
distance of each two rough groups of rows, they need only meet the few nearest groups again.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._kernels.means import DenseMeans
from .._kernels.neighbors import Screen
from .._kernels.source import Source
from .._kmeans.api import kmeans
from .._progress import Report
from .._threads import LONGEST_TASK_NS, Team
from .neighbors import Adopt, NeighborSearch, even_blocks

# The mixtures and separated clusters of bench/test_trees.py set these.
FEWEST_ROWS = 8000
ROWS_IN_A_GROUP = 200
MOST_GROUPS = 256
SAMPLED_ROWS = 24  # for each group
ITERATIONS = 2
# The shares of all rows that a query meets, one after another for as long as no component is certain.
NEARBY_SHARES = (1 / 64, 1 / 16, 1 / 4)
# With fewer queries than this in the average part, a search among all rows is quicker.
SMALLEST_PART = 24


def suits_groups(source: Source) -> bool:
    return isinstance(source, DenseMeans) and source.n >= FEWEST_ROWS


def rough_groups(points: np.ndarray, team: Team) -> np.ndarray:
    """A group for each row. They change how long a search takes, never what it finds."""
    k = min(len(points) // ROWS_IN_A_GROUP, MOST_GROUPS)
    sample = points[:: len(points) // (k * SAMPLED_ROWS)]
    fit = kmeans(sample, k, algorithm="lloyd", restarts=1, max_iter=ITERATIONS, threads=team.size)
    return fit.predict(points, threads=team.size)


class GroupedSearch(NeighborSearch):
    """The search of dense rows, which can also be kept to the nearest groups."""

    screen: Screen

    def __init__(self, source: DenseMeans, width: int, team: Team) -> None:
        super().__init__(source, width, team)
        rough = rough_groups(source.anchors, team)
        self.order = rough.argsort(kind="stable")
        # A group that spans two blocks counts as two, so that no two tasks write the same floor.
        blocks = even_blocks(self.order, self.screen.pair_ns)
        self.members = [part for block in blocks for part in _runs(block, rough[block])]
        self.sizes = np.array([len(part) for part in self.members])
        self.groups = np.empty(source.n, np.int32)
        self.groups[self.order] = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.floors: np.ndarray | None = None
        self.components, self.attempts = source.n, 0

    def find_all(self, adopt: Adopt, report: Report) -> None:
        rows, places = self.order, self.order.argsort().astype(np.int32)  # searches follow the labels
        if not self._screen_helps(self.screen, rows, rows, places, adopt):
            self._search(self.blocks, rows, rows, places, adopt, report)
            return
        floors = np.full((len(self.sizes),) * 2, np.inf)
        self.screen.watch(self.groups, floors)
        unsure = self._search(self.screen, rows, rows, places, adopt, report)
        self.screen.watch(None, None)
        self.floors = np.minimum(floors, floors.T)
        if len(unsure):
            self._search(self.blocks, unsure, rows, places, adopt)

    def find_nearby(self, queries: np.ndarray, labels: np.ndarray, adopt: Adopt) -> bool:
        """Refill the lists of the queries from the nearest groups. False if that is not worth trying."""
        components = labels.max() + 1
        self.attempts = self.attempts + 1 if components == self.components else 0
        self.components = components
        cells = labels.astype(np.int64) * len(self.sizes) + self.groups
        queries = queries[cells[queries].argsort(kind="stable")]
        parts = _runs(queries, cells[queries])
        if self.floors is None or self.attempts >= len(NEARBY_SHARES) or len(queries) < SMALLEST_PART * len(parts):
            return False
        longest = 4 * LONGEST_TASK_NS / self.screen.pair_ns / self.sizes.max()
        count = min(NEARBY_SHARES[self.attempts] * len(labels), longest)
        radius = self.candidates.radius

        def search(task: tuple[np.ndarray, np.ndarray, float]) -> None:
            part, others, floor = task
            self.screen.compare(part, others[labels[others] != labels[part[0]]], labels, False)
            radius[part] = radius[part].clip(max=floor)
            adopt(part, False)

        self.candidates.reset(queries)
        self.team.map(search, list(self._surroundings(parts, cells, self.floors, count)))
        return True

    def _surroundings(
        self, parts: list[np.ndarray], cells: np.ndarray, floors: np.ndarray, count: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Each part, the nearest groups that hold `count` rows of other labels, and a floor for the rest."""
        every_cell, n_groups = np.sort(cells), len(floors)
        for part in parts:
            label, group = divmod(int(cells[part[0]]), n_groups)
            own = np.diff(every_cell.searchsorted(label * n_groups + np.arange(n_groups + 1)))
            ranking = np.flatnonzero(own < self.sizes)
            ranking = ranking[floors[group, ranking].argsort(kind="stable")]
            taken = (self.sizes - own)[ranking].cumsum().searchsorted(count) + 1
            rows = np.concatenate([self.members[other] for other in ranking[:taken].tolist()])
            yield part, rows, floors[group, ranking[taken:]].min(initial=np.inf)


def _runs(items: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    return np.split(items, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
