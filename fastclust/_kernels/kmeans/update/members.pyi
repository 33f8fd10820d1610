from numpy import ndarray

from ...rows.row_reader import RowReader

class Members:
    def __init__(self, reader: RowReader, weights: ndarray | None, labels: ndarray, k: int) -> None: ...
    def largest(self) -> int: ...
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
