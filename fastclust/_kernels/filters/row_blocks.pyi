from numpy import ndarray

from ..rows.row_reader import RowReader

BLOCK_ROWS: int

class RowBlocks:
    count: int
    room: ndarray | None
    def __init__(
        self,
        reader: RowReader,
        order: ndarray | None,
        starts: ndarray,
        origins: ndarray,
        origin_of: ndarray,
        scale: float,
        kept: bool,
        room: ndarray | None = None,
    ) -> None: ...
    def pack(self, first: int, last: int) -> None: ...
