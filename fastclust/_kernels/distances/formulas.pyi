from collections.abc import Callable

from numpy import ndarray

from ..rows.row_reader import RowReader
from .source import RowSource

class PanelSource(RowSource): ...

class FormulaSource(PanelSource):
    def __init__(
        self,
        rows: tuple[RowReader, ...],
        refusal: Callable[[int, int], Exception],
        name: str,
        weights: ndarray | None = None,
        power: float = 0,
    ) -> None: ...

class GowerSource(PanelSource):
    def __init__(
        self,
        rows: tuple[RowReader, ...],
        refusal: Callable[[int, int], Exception],
        numbers: int,
        factors: ndarray,
        weights: ndarray,
        incomplete: bool,
    ) -> None: ...
