from typing import final

from numpy import ndarray

from ..rows.row_reader import RowReader
from .source import Shape, Source

@final
class SparseSource(Source):
    def __init__(
        self,
        readers: tuple[RowReader, ...],
        starts: ndarray,
        columns: ndarray,
        d: int,
        norm: int,
        shape: Shape,
    ) -> None: ...
    def arrays(self) -> tuple[ndarray, ndarray, ndarray, int]: ...
