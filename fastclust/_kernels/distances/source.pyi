from collections.abc import Callable
from enum import IntEnum

from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader

NORMS: tuple[int, int, int]

class Shape(IntEnum):
    SUM = 0
    ROOT = 1
    HALF = 2
    ARC = 3

class Source:
    n: int
    pair_ns: float
    side: int
    scratch_size: int
    def __init__(self, n: int, pair_ns: float, scratch_size: int = 1) -> None: ...
    def block(self, rows: ndarray, others: ndarray) -> ndarray: ...

class RowSource(Source):
    d: int
    def __init__(self, rows: ndarray | tuple[RowReader, ...], fixed_ns: float, column_ns: float) -> None: ...

class NormSource(RowSource):
    def __init__(self, rows: ndarray | tuple[RowReader, ...], norm: int, shape: Shape) -> None: ...

class PrecomputedSource(Source):
    def __init__(self, values: ndarray, n: int, scale: float) -> None: ...
    def asymmetries(self, tolerance: float) -> Step: ...

class CallableSource(Source):
    def __init__(self, distance: Callable[[int, int], float], n: int) -> None: ...

def apply_shape(shape: Shape, sums: ndarray) -> None: ...
