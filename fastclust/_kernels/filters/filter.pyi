from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader

PANEL_WIDTH: int

class Filter:
    d: int
    stride: int
    slot_bytes: int
    scratch_size: int
    one_sided: bool
    scale: float
    def __init__(self, origin: ndarray, scale: float, manhattan: bool = False) -> None: ...

class Codes(Step):
    filter: Filter
    def __init__(self, filter: Filter, reader: RowReader, kept: bool = False) -> None: ...

class Panels(Step):
    filter: Filter
    count: int
    width: int
    def __init__(self, filter: Filter, reader: RowReader, rows: ndarray) -> None: ...
    def limits(self, queries: Codes, i: int) -> ndarray: ...

@final
class Float32Filter(Filter):
    def __init__(self, origin: ndarray, scale: float) -> None: ...

@final
class DifferenceFilter(Filter):
    def __init__(self, origin: ndarray, scale: float) -> None: ...

@final
class Float64Filter(Filter):
    def __init__(self, origin: ndarray, scale: float, manhattan: bool = False) -> None: ...
