from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader

BLOCK_ROWS: int
WEISZFELD_HEAD: int

class ClusterPass(Step):
    shards: int
    totals: ndarray
    def __init__(
        self, reader: RowReader, weights: ndarray | None, labels: ndarray, *about: Centers
    ) -> None: ...
    def over_rows(self, start: int, stop: int, groups: int) -> Step: ...
    def merge(self) -> Step: ...

class FullPass(ClusterPass): ...
class CostPass(FullPass): ...

@final
class WeiszfeldPass(FullPass): ...

class RankPass(FullPass): ...

class Farthest(Step):
    def __init__(
        self, reader: RowReader, weights: ndarray | None, labels: ndarray, centers: Centers, count: int
    ) -> None: ...

class FirstEmptyRow(Step):
    def __init__(self, reader: RowReader) -> None: ...
