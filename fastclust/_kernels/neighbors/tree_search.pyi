from typing import Any, final

from numpy import ndarray

from ..distances.source import Shape
from ..rows.row_reader import RowReader
from .kdtree import KdTree

SHORT_WIDTH: int
COLUMN_LIMIT: int

@final
class TreeSearch:
    def __init__(self, tree: KdTree, reader: RowReader, norm: int, shape: Shape, pool: Any) -> None: ...
    def set_cores(self, cores: ndarray) -> None: ...
