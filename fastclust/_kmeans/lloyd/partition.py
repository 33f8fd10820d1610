"""Rows divided among centres: what Lloyd's loop works on, wherever the rows are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.threads import ThreadPool
from ..._input.rows import Rows
from ..problem.objective import Objective, extrapolate
from ..update.geometric import WeiszfeldSums, geometric_medians

# The share of a cluster's cost that an update may leave ungained: while rows still move, and at the end.
ROUGH = 3e-5
FINE = 1e-20
# With up to this many values, every update is fine.
FEW_VALUES = 20_000


class Partition(ABC):
    """Each row with its nearest centre. The arrays are overwritten by the next `reassign`."""

    objective: Objective
    pool: ThreadPool
    size: int  # rows times columns
    centers: np.ndarray
    cluster_weights: np.ndarray  # the weight of each cluster
    costs: np.ndarray
    cost: float
    changed: bool = True  # whether the last `reassign` moved a row
    tied: bool  # False if no row is equally near to two nearest centres
    weiszfeld: WeiszfeldSums  # about the centres, where those are geometric medians
    _rough = False

    @abstractmethod
    def reassign(self, centers: np.ndarray) -> None:
        """Move the centres, and give each row to its nearest."""

    @abstractmethod
    def means(self) -> np.ndarray:
        """Like `medians`, leaves an empty cluster's centre where it is."""

    @abstractmethod
    def medians(self) -> np.ndarray: ...

    @abstractmethod
    def weiszfeld_about(self, centers: np.ndarray, pivots: np.ndarray) -> WeiszfeldSums: ...

    @abstractmethod
    def farthest(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` of the largest different rdists above 0 from a row to its centre, and those rows."""

    @abstractmethod
    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`task(local partition, *arguments)` for each block of rows, in order."""

    @abstractmethod
    def sizes(self) -> np.ndarray:
        """The rows in each cluster."""

    @abstractmethod
    def final_labels(self, order: np.ndarray | None) -> Any:
        """The labels, with the clusters in this order if one is given. The partition is then spent."""

    @property
    def settled(self) -> bool:
        """Whether another iteration would change nothing."""
        return self.cost == 0 or not (self.changed or self._rough)

    @property
    def has_empty(self) -> bool:
        return int(np.count_nonzero(self.cluster_weights)) < len(self.centers)

    def next_centers(self, stretch: float = 1, rough: bool = False) -> np.ndarray:
        """The centres that cost least for these labels. An empty cluster takes the farthest row.

        Going up to twice as far as the mean still lowers the cost, and hastens a slow drift of the centres.
        `rough` says that geometric medians need not be refined to the end, even if the rows have settled.
        """
        objective, pool, has_empty = self.objective, self.pool, self.has_empty
        if objective.center_kind == "mean":
            centers = extrapolate(self.centers, self.means(), 1 if has_empty else stretch, objective, pool)
        elif objective.center_kind == "median":
            centers = self.medians()
        else:
            self._rough = rough or (self.changed and self.size > FEW_VALUES)
            precision = ROUGH if self._rough else FINE
            centers = geometric_medians(self.centers, self.weiszfeld, self.weiszfeld_about, precision, pool)
        if has_empty:
            empty = np.flatnonzero(self.cluster_weights == 0)
            _, rows = self.farthest(centers, len(empty))
            centers = self._copied(centers)
            centers[empty[: len(rows)]] = rows
        return centers

    def _copied(self, centers: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
        return Rows(centers, *centers.shape).dense(order, pool=self.pool)

    def numbered(self, by_size: bool) -> tuple[np.ndarray, Any, np.ndarray]:
        """The final order of the clusters, by falling size if asked, and the labels and sizes in it."""
        sizes, order = self.sizes(), np.arange(len(self.centers))
        while by_size and (sizes[1:] > sizes[:-1]).any():
            change = np.argsort(-sizes, kind="stable")
            if not self.tied:
                return order[change], self.final_labels(change), sizes[change]
            # A new order can hand tied rows to another cluster. Each time a larger one gains, so this ends.
            self.reassign(self._copied(self.centers, change))
            sizes, order = self.sizes(), order[change]
        return order, self.final_labels(None), sizes


def farthest_of(count: int, parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` of the largest different rdists above 0 in all parts, each with its first row."""
    rdists, rows = map(np.concatenate, zip(*parts, strict=True))
    distinct, firsts = np.unique(rdists, return_index=True)
    places = firsts[distinct > 0][::-1][:count]
    return rdists[places], rows[places]
