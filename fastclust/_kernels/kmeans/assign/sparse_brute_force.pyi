from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader

@final
class SparseAllCenters(Step):
    def __init__(
        self, reader: RowReader, centers: Centers, labels: ndarray | None, out: ndarray | None
    ) -> None: ...
    def pack(self) -> Step: ...
