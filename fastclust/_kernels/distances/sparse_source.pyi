from numpy import ndarray

from ..rows.row_reader import RowReader
from .source import Shape, Source

class SparseSource(Source):
    def __init__(self, reader: RowReader, columns: ndarray, d: int, norm: int, shape: Shape) -> None: ...
    def arrays(self) -> tuple[ndarray, ndarray, ndarray, int]: ...
