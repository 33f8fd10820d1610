from collections.abc import Callable

from numpy import ndarray

from .source import RowSource

class FormulaSource(RowSource):
    def __init__(
        self,
        name: str,
        points: ndarray,
        weights: ndarray,
        power: float,
        refusal: Callable[[int, int], Exception],
    ) -> None: ...
