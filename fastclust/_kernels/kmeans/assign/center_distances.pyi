from numpy import ndarray

from ...distances.centers import Centers
from ...rows.row_reader import RowReader

PANEL_CENTERS: int

class TiledDistances:
    def __init__(self, reader: RowReader, centers: Centers) -> None: ...
    def pack(self, first: int, last: int) -> None: ...
    def all_rdists(self, out: ndarray, start: int, stop: int) -> None: ...
