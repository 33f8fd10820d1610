from collections.abc import Sequence

from numpy import ndarray

from .kdtree import KdTree
from .packing import Leaves
from .seeding import Seeder

class LeafWeigher:
    parts: int
    def __init__(
        self,
        seeder: Seeder,
        leaves: Leaves,
        tree: KdTree | None = None,
        roots: ndarray | None = None,
        leaf_numbers: ndarray | None = None,
    ) -> None: ...
    def weigh(
        self, trials: Sequence[int], exact: bool, first: int, last: int
    ) -> list[tuple[float, float]]: ...
