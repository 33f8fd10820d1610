from numpy import ndarray

from ...distances.centers import Centers
from ...rows.row_reader import Reader

COLUMN_BYTES: int

class SparseTally:
    kept: bool
    means: ndarray
    masses: ndarray
    costs: ndarray
    def __init__(
        self, reader: Reader, weights: ndarray | None, labels: ndarray, centers: Centers, kept: bool
    ) -> None: ...
    def note_labels(self) -> None: ...
    def appraise(self, first: int, last: int) -> None: ...
