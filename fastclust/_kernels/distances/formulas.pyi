from collections.abc import Callable

from numpy import ndarray

from .source import RowSource

class FormulaSource(RowSource):
    def __init__(
        self,
        points: ndarray,
        name: str,
        refusal: Callable[[int, int], Exception],
        weights: ndarray | None = None,
        power: float = 0,
    ) -> None: ...
