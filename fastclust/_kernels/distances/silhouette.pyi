from numpy import ndarray

from ..core.dispatcher import Step
from .all_pairs import Sweep
from .source import RowSource, Source

class Silhouettes(Step):
    def __init__(self, order: ndarray, ends: ndarray, out: ndarray) -> None: ...

class AllPairs(Sweep):
    def __init__(self, source: Source, found: Silhouettes) -> None: ...

class ByMeans(Step):
    def __init__(self, source: Source, found: Silhouettes, variances: ndarray) -> None: ...

class NearClusters(ByMeans):
    def __init__(
        self,
        source: RowSource,
        found: Silhouettes,
        variances: ndarray,
        rows: ndarray,
        rounding: ndarray,
        covariances: ndarray | None = None,
        skews: ndarray | None = None,
        tails: ndarray | None = None,
    ) -> None: ...
    def bound(self, cluster: int, row: int) -> float: ...
