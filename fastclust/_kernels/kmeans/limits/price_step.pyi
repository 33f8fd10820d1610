from typing import final

from numpy import ndarray

from ...core.dispatcher import Step

def excess_of(loads: ndarray, prices: ndarray, low: float, high: float) -> float: ...

@final
class PriceStep(Step):
    def __init__(
        self,
        prices: ndarray,
        loads: ndarray,
        widths: ndarray,
        borders: ndarray,
        low: float,
        high: float,
        radius: float,
        row: float,
    ) -> None: ...
    @property
    def prices(self) -> ndarray: ...
    @property
    def widths(self) -> ndarray: ...
