from collections.abc import Sequence

from ...filters.row_blocks import RowBlocks
from ...neighbors.box_tree import BoxTree
from .kmeanspp import Seeder

class LeafWeigher:
    parts: int
    def __init__(self, seeder: Seeder, leaves: RowBlocks, nests: BoxTree | None = None) -> None: ...
    def weigh(
        self, trials: Sequence[int], exact: bool, first: int, last: int
    ) -> list[tuple[float, float]]: ...
