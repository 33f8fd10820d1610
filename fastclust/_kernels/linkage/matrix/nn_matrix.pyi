from typing import Any, final

from numpy import ndarray

from ..clusters import Clusters
from ..merge_loop import MergeLoop

@final
class MatrixLoop(MergeLoop):
    rows: ndarray
    slots: ndarray
    replayed: ndarray
    last_read: ndarray
    latest: int
    def __init__(
        self, clusters: Clusters, rows: ndarray, pool: Any, earlier: MergeLoop | None, chosen: ndarray | None
    ) -> None: ...
