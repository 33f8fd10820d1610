from collections.abc import Callable, Sequence
from typing import final

from ..neighbors.knn_lists import NeighborLists
from .merge_loop import MergeLoop
from .scan_filter import ScanFilter

@final
class Scanner:
    def __init__(
        self, loop: MergeLoop, neighbors: NeighborLists, filters: Sequence[Callable[[], ScanFilter]]
    ) -> None: ...
