from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader

LANES: int
STRIP_ROWS: int

@final
class AllCenters(Step):
    def __init__(
        self,
        reader: RowReader,
        centers: Centers,
        labels: ndarray | None,
        out: ndarray | None,
        in_strips: bool,
    ) -> None: ...
