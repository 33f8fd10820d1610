from typing import Any

from numpy import ndarray

from ..core.dispatcher import Step
from .all_pairs import Sweep
from .source import Source

class Silhouettes(Step):
    def __init__(self, order: ndarray, ends: ndarray, out: ndarray) -> None: ...

class AllPairs(Sweep):
    def __init__(self, source: Source, found: Silhouettes) -> None: ...

class ByMeans(Step):
    def __init__(self, source: Source, found: Silhouettes, variances: ndarray) -> None: ...

class NearClusters(ByMeans):
    def __init__(
        self, source: Source, found: Silhouettes, moments: Any, points: ndarray, higher: Any, rows: ndarray
    ) -> None: ...
    def bound(self, cluster: int, row: int) -> float: ...
