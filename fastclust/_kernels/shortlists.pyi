from numpy import ndarray

from .clusters import Clusters
from .merge_order import Finder
from .sweep import Sweep

class Lists(Sweep):
    def __init__(self, source: Clusters, items: ndarray, size: int) -> None: ...

class Candidates(Finder):
    def __init__(self, lists: Lists, most_members: int) -> None: ...
