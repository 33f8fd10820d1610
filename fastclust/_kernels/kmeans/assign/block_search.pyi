from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...filters.row_blocks import RowBlocks
from ...neighbors.box_tree import BoxTree

class BlockSearch(Step):
    def __init__(
        self, blocks: RowBlocks, centers: Centers, labels: ndarray, place_labels: ndarray | None = None
    ) -> None: ...
    @property
    def touched(self) -> ndarray | None: ...

class SortingSearch(BlockSearch): ...

@final
class ClusterSort:
    def __init__(self, search: SortingSearch, ranks: ndarray, segment_rows: int) -> None: ...
    @property
    def pieces(self) -> int: ...
    def count(self) -> Step: ...
    def scatter(self, out: ndarray) -> Step: ...

@final
class MarginSearch(SortingSearch):
    def note_shifts(self, shifts: ndarray) -> None: ...

@final
class TreeSearch(BlockSearch):
    def __init__(
        self, leaves: RowBlocks, centers: Centers, labels: ndarray, place_labels: ndarray, tree: BoxTree
    ) -> None: ...
