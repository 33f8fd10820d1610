from numpy import ndarray

from .centers import Centers
from .reader import Reader

class SparseLanes:
    def __init__(self, reader: Reader, centers: Centers) -> None: ...
    def pack(self, first: int, last: int) -> None: ...
    def search(
        self, labels: ndarray | None, out: ndarray | None, start: int, stop: int
    ) -> dict[str, int]: ...
