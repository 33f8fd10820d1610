from numpy import ndarray

from ..neighbors.points import Points

class ScanFilter:
    def __init__(self, points: Points, weighted: bool) -> None: ...
    def lower_bounds(self, i: int) -> ndarray: ...
