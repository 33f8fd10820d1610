from collections.abc import Sequence

from ...filters.row_blocks import Leaves
from ...neighbors.box_tree import Nests
from .kmeanspp import Seeder

class LeafWeigher:
    parts: int
    def __init__(self, seeder: Seeder, leaves: Leaves, nests: Nests | None = None) -> None: ...
    def weigh(
        self, trials: Sequence[int], exact: bool, first: int, last: int
    ) -> list[tuple[float, float]]: ...
