from numpy import ndarray

from ..core.dispatcher import Step
from .row_reader import RowReader

class ColumnPass(Step):
    def __init__(
        self, reader: RowReader, order: ndarray | None, cuts: ndarray, weights: ndarray | None, out: ndarray
    ) -> None: ...

class Extremes(ColumnPass): ...

class Moments(ColumnPass):
    def __init__(
        self,
        reader: RowReader,
        order: ndarray | None,
        cuts: ndarray,
        weights: ndarray | None,
        out: ndarray,
        units: ndarray,
        origins: ndarray,
        groups: ndarray,
    ) -> None: ...
