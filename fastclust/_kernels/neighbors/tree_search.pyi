from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Shape
from ..rows.row_reader import RowReader
from .kdtree import KdTree
from .knn_lists import NeighborLists

SHORT_WIDTH: int
COLUMN_LIMIT: int

@final
class TreeSearch:
    def __init__(self, tree: KdTree, reader: RowReader, norm: int, shape: Shape) -> None: ...
    @property
    def tree(self) -> KdTree: ...
    def pack(self) -> Step: ...
    def set_cores(self, cores: ndarray) -> None: ...
    def label(self, labels: ndarray) -> Step: ...
    def label_branches(self) -> None: ...

@final
class LeafLists(Step):
    def __init__(self, search: TreeSearch, lists: NeighborLists) -> None: ...

@final
class Nearest:
    def __init__(
        self,
        search: TreeSearch,
        indices: ndarray,
        distances: ndarray,
        reader: RowReader | None = None,
        chosen: ndarray | None = None,
    ) -> None: ...
    def locate(self) -> Step: ...
    def find(self) -> Step: ...
