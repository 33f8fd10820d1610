from numpy import ndarray

from .source import Source

class Sweep:
    source: Source
    n: int
    in_waves: bool
    def visit(self, top: int, left: int, size: int) -> None: ...

class CondensedWriter(Sweep):
    def __init__(self, source: Source, items: ndarray, out: ndarray) -> None: ...

class SquareWriter(Sweep):
    def __init__(self, source: Source, items: ndarray, out: ndarray) -> None: ...
