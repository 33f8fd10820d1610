from typing import Any, final

from numpy import ndarray

from ..filters.filter import Filter
from ..neighbors.points import Points

@final
class ScanFilter:
    def __init__(self, points: Points, origin: ndarray, filter: Filter, pool: Any) -> None: ...
    def lower_bounds(self, i: int) -> ndarray: ...
