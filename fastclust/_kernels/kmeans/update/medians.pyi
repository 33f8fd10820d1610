from numpy import ndarray

from ...core.dispatcher import Step
from ...rows.row_reader import RowReader
from .members import Members

EVEN: float
MOST_COLUMNS: int

class DenseMedians(Step):
    def __init__(self, reader: RowReader, members: Members, medians: ndarray, width: int) -> None: ...

class SparseMedians(Step):
    def __init__(self, reader: RowReader, members: Members, medians: ndarray) -> None: ...
