from numpy import ndarray

from .kdtree import KdTree
from .means import DenseMeans
from .merging import Clusters

class BoxedClusters(Clusters):
    def __init__(self, means: DenseMeans, tree: KdTree, search_ns: float) -> None: ...
    def pack(self, start: int, stop: int) -> None: ...
    def refresh(self, items: ndarray) -> None: ...
