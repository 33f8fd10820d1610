from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Source

@final
class Prim(Step):
    def __init__(self, source: Source, cores: ndarray | None) -> None: ...
    def tree(self) -> tuple[ndarray, ndarray]: ...
