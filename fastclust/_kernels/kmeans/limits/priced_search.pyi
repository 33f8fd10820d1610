from typing import Any, final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...filters.filter import Codes, Panels

@final
class PricedSearch(Step):
    def __init__(
        self,
        codes: Codes,
        panels: Panels,
        centers: Centers,
        root: bool,
        amounts: ndarray | None,
        prices: ndarray,
        labels: ndarray,
        reach: float,
        stride: int,
    ) -> None: ...
    @property
    def tiers(self) -> Any: ...
    @property
    def masks(self) -> Any: ...
    @property
    def reach(self) -> float: ...
    def bounds(self) -> ndarray: ...
    def tier_floors(self) -> ndarray: ...
