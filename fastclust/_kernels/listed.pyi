from numpy import ndarray

from .candidates import Candidates
from .means import Means
from .merging import Clusters
from .neighbors import Screen

LIST_WIDTH: int

class ListedClusters(Clusters):
    def __init__(self, means: Means, candidates: Candidates, screen: Screen | None) -> None: ...
    def refresh(self, items: ndarray) -> ndarray: ...
    def adopt(self, items: ndarray, exact: bool) -> ndarray: ...
