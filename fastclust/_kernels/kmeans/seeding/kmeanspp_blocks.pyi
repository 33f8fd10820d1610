from typing import final

from ...core.dispatcher import Step
from ...filters.row_blocks import RowBlocks
from ...neighbors.box_tree import BoxTree
from .kmeanspp import Seeder

class BlockEvaluator(Step):
    def __init__(self, seeder: Seeder, blocks: RowBlocks, trials: int) -> None: ...
    def set_up(self) -> Step: ...
    def plan(self, exact: bool) -> tuple[int, int]: ...

@final
class TreeEvaluator(BlockEvaluator):
    def __init__(self, seeder: Seeder, leaves: RowBlocks, trials: int, tree: BoxTree) -> None: ...
