from numpy import ndarray

from ..rows.row_reader import RowReader

def measure(reader: RowReader, chosen: ndarray) -> ndarray: ...

class Grid:
    def cover(self, box: ndarray) -> bool: ...
    def count(self, reader: RowReader, chosen: ndarray, cells: ndarray) -> ndarray: ...
    def plan(self, counts: ndarray, limit: int, cuts: ndarray) -> ndarray: ...
    def scatter(self, chosen: ndarray, cells: ndarray, starts: ndarray, out: ndarray) -> None: ...

class Divider:
    def __init__(
        self, reader: RowReader, order: ndarray, cuts: ndarray, leaf_size: int, capacity: int
    ) -> None: ...
    def leaves(self, start: int, stop: int) -> tuple[ndarray, ndarray]: ...

class KdTree:
    DEEPEST: int
    n: int
    d: int
    order: ndarray
    nodes: ndarray
    boxes: ndarray
    leaves: ndarray
    def __init__(self, order: ndarray, starts: ndarray, depths: ndarray, leaf_boxes: ndarray) -> None: ...
