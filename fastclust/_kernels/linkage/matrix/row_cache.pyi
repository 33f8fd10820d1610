from numpy import ndarray

from .lance_williams import Clusters
from .nn_chain import Finder

class LazyMatrix(Finder):
    log_size: int
    wanted: int
    latest: int
    def __init__(
        self,
        clusters: Clusters,
        items: ndarray,
        rows: ndarray,
        slots: ndarray,
        replayed: ndarray,
        last_read: ndarray,
    ) -> None: ...
