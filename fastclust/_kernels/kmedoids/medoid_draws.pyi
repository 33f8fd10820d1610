from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Source

@final
class SeedCosts(Step):
    medoid: int
    def __init__(self, source: Source, items: ndarray, weights: ndarray, costs: ndarray) -> None: ...

@final
class Shares:
    def __init__(self, k: int, weights: ndarray, labels: ndarray, near: ndarray) -> None: ...
    def totals(self) -> Step: ...
    def write(self, totals: ndarray, even: float, out: ndarray) -> Step: ...
