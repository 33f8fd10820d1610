from typing import Any, final

from numpy import ndarray

from ..core.dispatcher import Step
from .row_reader import RowReader

@final
class Moments(Step):
    def __init__(
        self,
        reader: RowReader,
        order: ndarray | None,
        starts: ndarray,
        stops: ndarray,
        weights: ndarray | None,
        units: ndarray,
        origins: ndarray,
    ) -> None: ...
    @property
    def out(self) -> Any: ...
