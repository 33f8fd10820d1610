from numpy import ndarray

from ..core.dispatcher import Step

BAND_ROWS: int
STRIP_ROWS: int

class LeafPaths:
    def __init__(self, square: ndarray, children: ndarray, sizes: ndarray, starts: ndarray) -> None: ...
    def join(self, first: int, last: int) -> Step: ...
    def trace(self, flipped: ndarray) -> None: ...
