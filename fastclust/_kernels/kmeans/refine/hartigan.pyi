from numpy import ndarray

from ...rows.row_reader import RowReader

class Hartigan:
    def __init__(
        self,
        reader: RowReader,
        weights: ndarray | None,
        labels: ndarray,
        means: ndarray,
        cluster_weights: ndarray,
        neighbors: ndarray,
    ) -> None: ...
    def sweep(self, rows: ndarray) -> float: ...
