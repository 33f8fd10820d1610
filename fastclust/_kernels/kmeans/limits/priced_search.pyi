from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...filters.filter import Codes, Panels
from .pair_tables import PairTables

@final
class PricedSearch:
    def __init__(
        self,
        codes: Codes,
        panels: Panels,
        centers: Centers,
        root: bool,
        amounts: ndarray | None,
        stride: int,
        labels: ndarray,
        leads: ndarray,
        tables: PairTables,
    ) -> None: ...
    def start(self, prices: ndarray, previous: ndarray, widths: ndarray) -> Step: ...
    def follow(self, prices: ndarray, widths: ndarray) -> Step: ...
    def grade(self, grades: ndarray) -> Step: ...
    def gaps(self, count: int) -> ndarray: ...
    def bounds(self) -> ndarray: ...
    def tier_floors(self) -> ndarray: ...
