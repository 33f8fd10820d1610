from numpy import ndarray

from .centers import Centers
from .nests import Nests
from .packing import Leaves

class LeafSearch:
    parts: int
    def __init__(
        self, leaves: Leaves, centers: Centers, labels: ndarray, placed: ndarray | None = None
    ) -> None: ...
    def note_shifts(self) -> None: ...
    def search(self, first: int, last: int) -> dict[str, int]: ...

class RunSearch(LeafSearch):
    def sort(self, label_order: ndarray, out: ndarray, start: int, stop: int) -> None: ...

class MarginSearch(RunSearch): ...

class TreeSearch(LeafSearch):
    def __init__(
        self, leaves: Leaves, centers: Centers, labels: ndarray, placed: ndarray, nests: Nests
    ) -> None: ...
