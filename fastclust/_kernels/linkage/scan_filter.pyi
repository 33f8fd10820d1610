from typing import Any, final

from numpy import ndarray

from ..filters.filter import Filter
from ..neighbors.points import Points

class ScanFilter:
    def __init__(self, points: Points, origin: ndarray) -> None: ...
    def lower_bounds(self, i: int) -> ndarray: ...

@final
class DifferenceScan(ScanFilter):
    def __init__(self, points: Points, origin: ndarray, weighted: bool) -> None: ...

@final
class CodeScan(ScanFilter):
    def __init__(self, points: Points, origin: ndarray, filter: Filter, pool: Any) -> None: ...
