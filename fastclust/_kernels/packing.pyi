from numpy import ndarray

from .reader import Reader

LEAF_ROWS: int

def order_by_label(labels: ndarray, label_order: ndarray) -> ndarray: ...

class Leaves:
    count: int
    def __init__(self, reader: Reader, order: ndarray | None, starts: ndarray, scale: float) -> None: ...
    def pack(self, first: int, last: int) -> None: ...
