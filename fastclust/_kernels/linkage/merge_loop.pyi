from collections.abc import Callable
from enum import IntEnum
from typing import Any

from numpy import ndarray

from .clusters import Clusters

class Outcome(IntEnum):
    PAUSED = 0
    WAITING = 1
    DONE = 2

class MergeLoop:
    clusters: Clusters
    keys: ndarray
    nearest: ndarray
    n: int
    count: int
    now: int
    wanted: int
    ceiling: float
    spent: object
    def __init__(
        self, clusters: Clusters, pool: Any, earlier: MergeLoop | None = None, chosen: ndarray | None = None
    ) -> None: ...
    def merges(self) -> tuple[ndarray, ndarray]: ...
    def items(self) -> ndarray: ...
    def key_above(self, share: float, items: ndarray) -> float: ...
    def refresh(self, report: Callable[[int, int], object] | None = None) -> float: ...
    def merge_round(self, least_share: float) -> bool: ...
    def end_round(self) -> None: ...
    def queue(self) -> None: ...
    def merge_closest(self, budget_ns: float) -> Outcome: ...
    def merge_along_chains(self, budget_ns: float) -> Outcome: ...
