from numpy import ndarray

from ...distances.centers import Centers
from ...rows.row_reader import RowReader

COLUMN_BYTES: int

class SparseTally:
    kept: bool
    means: ndarray
    cluster_weights: ndarray
    costs: ndarray
    def __init__(
        self, reader: RowReader, weights: ndarray | None, labels: ndarray, centers: Centers, kept: bool
    ) -> None: ...
    def note_labels(self) -> None: ...
    def appraise(self, first: int, last: int) -> None: ...
