from typing import final

from ...core.dispatcher import Step
from .kmeanspp import Seeder

@final
class SparseEvaluator(Step):
    def __init__(self, seeder: Seeder, trials: int) -> None: ...
    def pack(self) -> None: ...
