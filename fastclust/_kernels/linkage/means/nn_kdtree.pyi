from typing import Any, final

from numpy import ndarray

from ...neighbors.kdtree import KdTree
from ..merge_loop import MergeLoop
from .centroids import DenseMeans

@final
class KdTreeLoop(MergeLoop):
    def __init__(
        self, means: DenseMeans, tree: KdTree, pool: Any, earlier: MergeLoop | None, chosen: ndarray
    ) -> None: ...
