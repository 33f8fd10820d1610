from typing import final

from numpy import ndarray
from numpy.random import Generator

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
        lengths: ndarray,
        scale: float,
    ) -> None: ...
    def move(self, neighbors: ndarray, most_rows: int, turn: int) -> Step: ...
    def follow(self, destinations: ndarray, halves: bool) -> Step: ...
    def bisect(self, gains: ndarray, rng: Generator) -> Step: ...
    def update(self, afresh: bool) -> Step: ...
