from enum import IntEnum

from numpy import ndarray

from ...distances.source import Source

class Method(IntEnum):
    AVERAGE = 0
    COMPLETE = 1
    WEIGHTED = 2
    WARD = 3
    CENTROID = 4
    MEDIAN = 5

class Clusters(Source):
    base: Source
    method: Method
    pairs: ndarray
    heights: ndarray
    n_merges: int
    def __init__(self, base: Source, method: Method, masses: ndarray | None) -> None: ...
    def sizes(self, clusters: ndarray) -> ndarray: ...

class Halves(Source):
    def __init__(self, clusters: Clusters, items: ndarray, halves: ndarray) -> None: ...
    def stream(self, start: int, stop: int) -> None: ...
