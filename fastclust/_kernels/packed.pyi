from numpy import ndarray

from .means import DenseMeans
from .merging import Clusters

class PackedClusters(Clusters):
    def __init__(self, means: DenseMeans) -> None: ...
    def refresh(self, items: ndarray) -> None: ...
