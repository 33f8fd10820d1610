from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...rows.row_reader import RowReader

@final
class LocalSearch:
    def __init__(
        self,
        reader: RowReader,
        weights: ndarray | None,
        labels: ndarray,
        means: ndarray,
        totals: ndarray,
        staying: ndarray,
        scale: float,
    ) -> None: ...
    def lists(self) -> tuple[ndarray, ndarray]: ...
    def move(self, neighbors: ndarray, most_rows: int, turn: int) -> Step: ...
    def follow(self, labels: ndarray) -> Step: ...
    def bisect(self, gains: ndarray, seed: int) -> Step: ...
    def regroup(self, destinations: ndarray) -> None: ...
    def update(self, afresh: bool, stretch: float) -> Step: ...
    def link(
        self, neighbors: ndarray, pairs: ndarray, out: ndarray, partners: ndarray, prices: ndarray
    ) -> Step: ...
