from numpy import ndarray

from ..core.dispatcher import Step
from .source import Source

class Sweep(Step):
    source: Source
    n: int
    in_waves: bool
    side: int
    wave: int
    def __init__(self, source: Source, items: ndarray | None) -> None: ...

class CondensedWriter(Sweep):
    def __init__(self, source: Source, items: ndarray, out: ndarray) -> None: ...

class SquareWriter(Sweep):
    def __init__(self, source: Source, items: ndarray, out: ndarray) -> None: ...
