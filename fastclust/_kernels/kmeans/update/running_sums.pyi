from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader
from .cluster_passes import ClusterPass

SUMS_HEAD: int

@final
class RunningSums(ClusterPass):
    means: ndarray
    cluster_weights: ndarray
    costs: ndarray
    def __init__(
        self,
        reader: RowReader,
        weights: ndarray | None,
        labels: ndarray,
        counted: ndarray,
        centers: Centers,
        incomplete: bool,
    ) -> None: ...
    def look_only_at(self, touched: ndarray | None) -> None: ...
    def commit(self) -> Step: ...
    def reopen(self, about_mean: bool) -> Step: ...
