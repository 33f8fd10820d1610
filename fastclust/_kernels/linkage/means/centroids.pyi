from enum import IntEnum

from numpy import ndarray

from ...distances.source import Source
from ...neighbors.points import Points

class Rule(IntEnum):
    WARD = 0
    AVERAGE = 1
    CENTROID = 2
    MEDIAN = 3

class Means(Source):
    rule: Rule
    d: int
    masses: ndarray

class DenseMeans(Means):
    anchors: ndarray
    def __init__(self, rule: Rule, points: ndarray, weights: ndarray | None) -> None: ...
    def positions(self, chosen: ndarray) -> ndarray: ...
    def copy(self, source: DenseMeans, chosen: ndarray, start: int, stop: int) -> None: ...

class MeanPoints(Points):
    def __init__(self, means: DenseMeans) -> None: ...
