from numpy import ndarray

from ..distances.source import Source

class Prim:
    left: int
    edges: ndarray
    lengths: ndarray
    def grow(self, steps: int) -> None: ...

class SourcePrim(Prim):
    def __init__(self, source: Source) -> None: ...
