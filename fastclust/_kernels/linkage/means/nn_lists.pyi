from numpy import ndarray

from ...neighbors.knn_lists import Candidates
from ...neighbors.knn_tiles import Screen
from .centroids import Means
from .merge_loop import Clusters

LIST_WIDTH: int

class ListedClusters(Clusters):
    def __init__(self, means: Means, candidates: Candidates, screen: Screen | None) -> None: ...
    def refresh(self, items: ndarray) -> ndarray: ...
    def adopt(self, items: ndarray, exact: bool) -> ndarray: ...
