from typing import final

from numpy import ndarray

from .filter import Filter

HAS_INT8: bool
NARROW_INT8: bool
MOST_COLUMNS: int

@final
class Int8Filter(Filter):
    def __init__(self, origin: ndarray, scale: float) -> None: ...

@final
class Int16Filter(Filter):
    def __init__(self, origin: ndarray, scale: float) -> None: ...
