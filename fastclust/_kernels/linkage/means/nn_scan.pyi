from numpy import ndarray

from .centroids import DenseMeans
from .merge_loop import Clusters

class PackedClusters(Clusters):
    def __init__(self, means: DenseMeans) -> None: ...
    def refresh(self, items: ndarray) -> None: ...
