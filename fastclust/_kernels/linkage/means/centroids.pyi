from typing import Any, final

from numpy import ndarray

from ...neighbors.points import Points
from ...rows.row_reader import RowReader
from ..clusters import Clusters, Method

@final
class DenseMeans(Clusters):
    reader: RowReader
    d: int
    def __init__(
        self, method: Method, moments: ndarray, reader: RowReader, own_slots: bool = False
    ) -> None: ...
    def copy_from(
        self, source: DenseMeans, items: ndarray | None, order: ndarray, anchors: ndarray, pool: Any
    ) -> ndarray: ...

@final
class MeanPoints(Points):
    def __init__(self, means: DenseMeans, filtered: bool = True) -> None: ...
