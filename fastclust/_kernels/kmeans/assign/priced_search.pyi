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
    ) -> None: ...
    @property
    def tiers(self) -> Any: ...
    def bounds(self) -> ndarray: ...
    def tier_floors(self) -> ndarray: ...
