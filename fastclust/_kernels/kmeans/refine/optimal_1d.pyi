from typing import final

from numpy import ndarray

@final
class PenalizedCuts:
    def __init__(self, values: ndarray, weights: ndarray) -> None: ...
    def cut(self, penalty: float) -> tuple[ndarray, float, ndarray]: ...
