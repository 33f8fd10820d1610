from typing import Any, final

from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader

MISSING: float
PIECE_ROWS: int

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

class KdTree:
    DEEPEST: int
    n: int
    d: int
    order: ndarray
    nodes: ndarray
    boxes: ndarray
    leaves: ndarray
    def __init__(self, order: ndarray, starts: ndarray, depths: ndarray, leaf_boxes: ndarray) -> None: ...
