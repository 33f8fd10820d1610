from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Source
from .knn_lists import NeighborLists

LONGEST_BLOCK: int
GROUP_LIMIT: int

class Comparer:
    @property
    def pair_ns(self) -> float: ...

@final
class Tiles:
    def __init__(
        self,
        comparer: Comparer,
        lists: NeighborLists,
        labels: ndarray,
        queries: ndarray,
        groups: ndarray | None = None,
        floors: ndarray | None = None,
    ) -> None: ...
    def clear(self) -> Step: ...
    def among(self, starts: ndarray, run: int) -> tuple[Step, int]: ...
    def against(self, others: ndarray, run: int, stretch: int, trial: bool = False) -> tuple[Step, int]: ...
    def near(self, members: ndarray, starts: ndarray, group_labels: ndarray, limits: ndarray) -> Step: ...

@final
class ExactComparer(Comparer):
    def __init__(self, source: Source, height: int, width: int) -> None: ...

@final
class Refinement(Step):
    def __init__(
        self, source: Source, lists: NeighborLists, queries: ndarray, needed: int, closest: ndarray
    ) -> None: ...
