from typing import Any, final

from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader

PIECE_ROWS: int
DEEPEST: int

@final
class RowNumbers(Step):
    def __init__(self, order: ndarray) -> None: ...

@final
class RangeBoxes(Step):
    @property
    def boxes(self) -> ndarray: ...
    def __init__(self, reader: RowReader, order: ndarray, starts: ndarray) -> None: ...

@final
class LongRange:
    def __init__(self, reader: RowReader, order: ndarray, starts: ndarray) -> None: ...
    def cover(self, box: ndarray) -> bool: ...
    def sort(self, cuts: ndarray, pool: Any) -> ndarray: ...

@final
class Pieces(Step):
    def __init__(
        self, reader: RowReader, order: ndarray, starts: ndarray, cuts: ndarray, leaf_size: int
    ) -> None: ...
