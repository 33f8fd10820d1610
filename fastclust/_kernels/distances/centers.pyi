from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader

class Centers:
    k: int
    d: int
    array: ndarray
    def __init__(self, array: ndarray, manhattan: bool, sparse: bool) -> None: ...
    def move(self, targets: ndarray, shifts: ndarray) -> Step: ...

@final
class RowCosts(Step):
    def __init__(
        self,
        reader: RowReader,
        centers: Centers,
        labels: ndarray,
        start: int,
        out: ndarray | None,
        weights: ndarray | None = None,
        root: bool = False,
    ) -> None: ...
