from numpy import ndarray

from ...rows.row_reader import Reader

class Hartigan:
    def __init__(
        self,
        reader: Reader,
        weights: ndarray | None,
        labels: ndarray,
        means: ndarray,
        masses: ndarray,
        neighbors: ndarray,
    ) -> None: ...
    def sweep(self, rows: ndarray) -> float: ...
