from typing import final

from numpy import ndarray

from ...core.dispatcher import Step

@final
class PairTables(Step):
    def __init__(self, k: int, copies: int) -> None: ...
    def collect(self, totals: ndarray) -> Step: ...
    def close(self) -> ndarray: ...
