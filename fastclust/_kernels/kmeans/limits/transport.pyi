from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...rows.row_reader import RowReader
from ..update.members import Members
from .priced_search import PricedSearch

@final
class Arcs(Step):
    def __init__(
        self,
        reader: RowReader,
        centers: Centers,
        root: bool,
        amounts: ndarray | None,
        search: PricedSearch,
        prices: ndarray,
        members: Members,
        stride: int,
    ) -> None: ...
    def moved_pieces(self) -> ndarray: ...

@final
class Transport(Step):
    def __init__(
        self, arcs: Arcs, prices: ndarray, loads: ndarray, low: float, high: float, backward: bool
    ) -> None: ...
