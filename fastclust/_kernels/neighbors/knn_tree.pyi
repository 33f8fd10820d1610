from collections.abc import Callable
from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader
from .knn_lists import NeighborLists
from .tree_search import TreeSearch

@final
class LeafLists(Step):
    def __init__(self, search: TreeSearch, lists: NeighborLists) -> None: ...

@final
class Nearest:
    def __init__(
        self, search: TreeSearch, k: int, reader: RowReader | None = None, chosen: ndarray | None = None
    ) -> None: ...
    def find(self, row_ns: float, report: Callable[[int, int], object]) -> tuple[ndarray, ndarray, float]: ...
