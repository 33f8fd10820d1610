from typing import final

from numpy import ndarray

from ...rows.row_reader import RowReader

@final
class Hartigan:
    def __init__(
        self, reader: RowReader, weights: ndarray | None, labels: ndarray, means: ndarray, totals: ndarray
    ) -> None: ...
    def anneal(self, heats: ndarray, noise: ndarray) -> None: ...
    def swap(self, uniforms: ndarray, sweeps: int) -> None: ...
