from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..filters.filter import Filter
from .knn_tiles import Comparer
from .points import Points

@final
class PairFilter(Comparer):
    def __init__(
        self, filter: Filter, points: Points, origin: ndarray, pair_ns: float, finer: PairFilter | None
    ) -> None: ...
    def encode(self, chosen: ndarray) -> Step: ...
    def allow_measuring(self) -> None: ...
    def use_terms(self) -> None: ...
