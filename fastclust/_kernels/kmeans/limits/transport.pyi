from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from .arcs import Arcs

@final
class Transport(Step):
    def __init__(
        self, arcs: Arcs, prices: ndarray, loads: ndarray, low: float, high: float, backward: bool
    ) -> None: ...
    @property
    def done(self) -> bool: ...
