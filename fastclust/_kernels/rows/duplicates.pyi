from typing import Any, final

from numpy import ndarray

from .row_reader import RowReader

@final
class RowSet:
    def __init__(self, reader: RowReader) -> None: ...
    def originals(self, pool: Any) -> ndarray | None: ...
