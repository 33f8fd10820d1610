from numpy import ndarray

from ...distances.centers import Centers
from ...rows.row_reader import Reader

PANEL_CENTERS: int

class TiledGaps:
    def __init__(self, reader: Reader, centers: Centers) -> None: ...
    def pack(self, first: int, last: int) -> None: ...
    def all_gaps(self, out: ndarray, start: int, stop: int) -> None: ...
