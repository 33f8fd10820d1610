from numpy import ndarray

from ...distances.centers import Centers
from ...rows.row_reader import RowReader

class BruteForceSearch:
    def __init__(self, reader: RowReader, centers: Centers, labels: ndarray, in_lanes: bool) -> None: ...
    def search(self, start: int, stop: int) -> dict[str, int]: ...

LANES: int
STRIP_ROWS: int
