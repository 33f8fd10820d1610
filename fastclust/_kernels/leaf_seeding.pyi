from collections.abc import Sequence

from .nests import Nests
from .packing import Leaves
from .seeding import Seeder

class LeafWeigher:
    parts: int
    def __init__(self, seeder: Seeder, leaves: Leaves, nests: Nests | None = None) -> None: ...
    def weigh(
        self, trials: Sequence[int], exact: bool, first: int, last: int
    ) -> list[tuple[float, float]]: ...
