from numpy import ndarray

from .all_pairs import Sweep
from .source import Source

class AllPairs(Sweep):
    def __init__(
        self, source: Source, items: ndarray, starts: ndarray, stops: ndarray, own: ndarray, nearest: ndarray
    ) -> None: ...

class NearClusters:
    def __init__(
        self, source: Source, ends: ndarray, labels: ndarray, own: ndarray, nearest: ndarray
    ) -> None: ...
    def visit(self, rows: ndarray, bounds: ndarray) -> int: ...
