from enum import IntEnum
from typing import Any

from numpy import ndarray

from ..distances.source import Source

class Method(IntEnum):
    AVERAGE = 0
    COMPLETE = 1
    WEIGHTED = 2
    WARD = 3
    CENTROID = 4
    MEDIAN = 5

class Clusters(Source):
    method: Method
    moments: ndarray
    has_merged: bool
    reducible: bool
    def __init__(self, method: Method, moments: ndarray, pair_ns: float, scratch_size: int) -> None: ...
    def expect_merges(self, count: int, pool: Any) -> None: ...

def row_moments(method: Method, n: int, weights: ndarray | None, pool: Any) -> ndarray: ...
