from collections.abc import Callable
from typing import final

from numpy import ndarray

from ..rows.row_reader import RowReader
from .source import RowSource

@final
class FormulaSource(RowSource):
    def __init__(
        self,
        rows: tuple[RowReader, ...],
        refusal: Callable[[int, int], Exception],
        name: str,
        weights: ndarray | None = None,
        parameter: float = 0,
        factors: ndarray | None = None,
    ) -> None: ...
