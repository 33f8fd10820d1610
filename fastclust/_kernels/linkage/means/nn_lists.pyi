from numpy import ndarray

from ...neighbors.knn_lists import NeighborLists
from ...neighbors.points import Points
from .centroids import Means
from .merge_loop import Clusters

LIST_WIDTH: int

class ListedClusters(Clusters):
    def __init__(self, means: Means, candidates: NeighborLists, filter: Points | None) -> None: ...
    def refresh(self, items: ndarray) -> ndarray: ...
    def adopt(self, items: ndarray, exact: bool) -> ndarray: ...
