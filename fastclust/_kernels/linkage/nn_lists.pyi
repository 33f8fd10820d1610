from collections.abc import Callable, Sequence
from typing import Any, final

from numpy import ndarray

from ..neighbors.knn_lists import NeighborLists
from ..neighbors.points import Points
from .clusters import Clusters
from .merge_loop import MergeLoop
from .scan_filter import ScanFilter

WIDEST_LIST: int

@final
class ListLoop(MergeLoop):
    patience: int
    def __init__(
        self,
        clusters: Clusters,
        neighbors: NeighborLists,
        points: Points | None,
        pool: Any,
        earlier: MergeLoop | None = None,
        chosen: ndarray | None = None,
    ) -> None: ...
    def allow_scans(self, filters: Sequence[Callable[[], ScanFilter]]) -> None: ...
    def limit_size(self, sizes: ndarray, most_members: int) -> None: ...
    def expect_costs(self, pair_ns: float) -> None: ...
    def unlisted(self, items: ndarray, ceiling: float = ...) -> ndarray: ...
    def adopt(self, items: ndarray, exact: bool) -> ndarray: ...
