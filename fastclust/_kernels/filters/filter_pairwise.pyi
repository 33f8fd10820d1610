from typing import final

from numpy import ndarray

from .filter import Filter

@final
class PairwiseFilter(Filter):
    def __init__(self, origin: ndarray, scale: float) -> None: ...
