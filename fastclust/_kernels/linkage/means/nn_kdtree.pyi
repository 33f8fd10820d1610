from typing import Any, final

from numpy import ndarray

from ...neighbors.kdtree import KdTree
from ..merge_loop import MergeLoop
from .centroids import DenseMeans
from .farthest import MergeBoxes

@final
class KdTreeLoop(MergeLoop):
    means: DenseMeans
    def __init__(
        self,
        means: DenseMeans,
        tree: KdTree,
        boxes: MergeBoxes | None,
        pool: Any,
        earlier: MergeLoop | None,
        chosen: ndarray,
    ) -> None: ...
