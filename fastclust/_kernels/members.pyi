from numpy import ndarray

from .centers import Centers
from .reader import Reader

class Members:
    def __init__(self, reader: Reader, weights: ndarray | None, labels: ndarray, k: int) -> None: ...
    def largest(self) -> int: ...
    def sparse_means(
        self, centers: Centers, means: ndarray, totals: ndarray, first: int, last: int
    ) -> None: ...
    def dense_medians(
        self,
        medians: ndarray,
        spacings: ndarray,
        turnover: ndarray,
        first: int,
        last: int,
        left: int,
        right: int,
    ) -> None: ...
    def sparse_medians(self, out: ndarray, first: int, last: int) -> None: ...
