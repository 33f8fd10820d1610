from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Source
from ..kmeans.update.members import Members

@final
class Halving:
    @property
    def pieces(self) -> int: ...
    def __init__(
        self, source: Source, items: ndarray, weights: ndarray, members: Members, medoids: ndarray
    ) -> None: ...
    def draw(self, offsets: ndarray, finalists: int) -> Step: ...
    def score(self) -> Step: ...
    def thin(self, thinning: int, rounding: float) -> Step: ...
