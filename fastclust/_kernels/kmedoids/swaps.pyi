from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Source

@final
class Ranking:
    def __init__(
        self,
        source: Source,
        items: ndarray,
        weights: ndarray,
        medoids: ndarray,
        first: ndarray,
        near: ndarray,
        far: ndarray,
    ) -> None: ...
    def rank(self) -> Step: ...
    def trial(self, candidates: ndarray) -> Step: ...
    def swap(self, taken: int, place: int) -> Step: ...

@final
class SwapScores(Step):
    def __init__(
        self,
        source: Source,
        k: int,
        candidates: ndarray,
        rows: ndarray,
        weights: ndarray,
        first: ndarray,
        near: ndarray,
        far: ndarray,
        out: ndarray,
    ) -> None: ...

def best_of_each_cluster(labels: ndarray, changes: ndarray, k: int, count: int) -> ndarray: ...
