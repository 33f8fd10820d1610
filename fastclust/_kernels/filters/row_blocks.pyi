from numpy import ndarray

from ..core.dispatcher import Step
from ..rows.row_reader import RowReader

BLOCK_ROWS: int

class RowBlocks:
    def __init__(
        self,
        reader: RowReader,
        order: ndarray | None,
        starts: ndarray,
        origins: ndarray,
        origin_of: ndarray,
        scale: float,
        incomplete: bool = False,
    ) -> None: ...
    @property
    def count(self) -> int: ...
    @property
    def is_sorted(self) -> bool: ...
    def keep(self) -> Step: ...
