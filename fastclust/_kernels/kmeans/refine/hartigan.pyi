from typing import final

from numpy import ndarray

from ...rows.row_reader import RowReader

@final
class Hartigan:
    def __init__(
        self,
        reader: RowReader,
        weights: ndarray | None,
        labels: ndarray,
        means: ndarray,
        totals: ndarray,
        least_saving: float,
    ) -> None: ...
    def means(self) -> ndarray: ...
    def search(
        self, heats: ndarray, noise: ndarray, clusters: ndarray, rows: ndarray, sweeps: int
    ) -> None: ...
