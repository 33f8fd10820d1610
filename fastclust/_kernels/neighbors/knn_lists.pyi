from typing import final

from numpy import ndarray

from ..core.dispatcher import Step

class NeighborLists:
    def __init__(self, rank: ndarray, width: int, start: int = 0, stop: int | None = None) -> None: ...
    @property
    def keys(self) -> ndarray: ...
    @property
    def items(self) -> ndarray: ...
    @property
    def radius(self) -> ndarray: ...
    @property
    def rank(self) -> ndarray: ...
    @property
    def cores(self) -> ndarray | None: ...
    def set_cores(self, cores: ndarray) -> None: ...

@final
class CoreDistances(Step):
    def __init__(
        self,
        keys: ndarray,
        items: ndarray,
        weights: ndarray | None,
        own: ndarray | None,
        enough: float,
        out: ndarray,
    ) -> None: ...
