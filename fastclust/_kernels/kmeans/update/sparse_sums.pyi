from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader
from .members import Members

COLUMN_BYTES: int

@final
class SparseSums(Step):
    means: ndarray
    cluster_weights: ndarray
    costs: ndarray
    def __init__(self, reader: RowReader, labels: ndarray, centers: Centers, kept: bool) -> None: ...
    def update(self, members: Members) -> Step: ...
