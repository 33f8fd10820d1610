from numpy import ndarray

from ...distances.centers import Centers
from ...filters.row_blocks import RowBlocks
from ...neighbors.box_tree import BoxTree

class LeafSearch:
    parts: int
    def __init__(
        self, leaves: RowBlocks, centers: Centers, labels: ndarray, placed: ndarray | None = None
    ) -> None: ...
    def note_shifts(self, shifts: ndarray) -> None: ...
    def search(self, first: int, last: int) -> dict[str, int]: ...

class RunSearch(LeafSearch):
    def sort(self, label_order: ndarray, out: ndarray, start: int, stop: int) -> None: ...

class MarginSearch(RunSearch): ...

class TreeSearch(LeafSearch):
    def __init__(
        self, leaves: RowBlocks, centers: Centers, labels: ndarray, placed: ndarray, nests: BoxTree
    ) -> None: ...
