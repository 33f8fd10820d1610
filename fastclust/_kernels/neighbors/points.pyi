from typing import Any, final

from numpy import ndarray

from ..distances.source import Shape
from ..rows.row_reader import RowReader

class Points:
    def __init__(self, n: int, d: int, shape: Shape = ..., filtered: bool = True) -> None: ...
    @property
    def n(self) -> int: ...
    @property
    def d(self) -> int: ...
    def take(self, chosen: ndarray | list[int], pool: Any) -> ndarray: ...

@final
class RowPoints(Points):
    def __init__(self, readers: tuple[RowReader, ...], shape: Shape) -> None: ...
