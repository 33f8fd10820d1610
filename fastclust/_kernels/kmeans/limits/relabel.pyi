from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader

@final
class Relabeling:
    def __init__(self, labels: ndarray, proposed: ndarray) -> None: ...
    def saving(self, reader: RowReader, centers: Centers, weights: ndarray | None, root: bool) -> Step: ...
    def take(self, held: ndarray | None) -> Step: ...
