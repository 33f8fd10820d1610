from typing import final

from ..rows.row_reader import RowReader
from .filter import Filter

@final
class SparseFilter(Filter):
    def __init__(self, reader: RowReader, count: int, scale: float, manhattan: bool) -> None: ...
