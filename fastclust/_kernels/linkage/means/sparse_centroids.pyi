from typing import final

from numpy import ndarray

from ..clusters import Clusters, Method

@final
class SparseMeans(Clusters):
    def __init__(
        self, method: Method, moments: ndarray, starts: ndarray, columns: ndarray, values: ndarray, d: int
    ) -> None: ...
