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
        stride: int,
        search: PricedSearch,
        prices: ndarray,
        members: Members,
        grades: ndarray,
        room: ndarray,
    ) -> None: ...
    def moved_pieces(self) -> ndarray: ...
