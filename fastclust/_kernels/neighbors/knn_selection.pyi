from typing import final

from numpy import ndarray

from ..core.dispatcher import Step
from ..distances.source import Shape, Source
from .kdtree import KdTree

QUERY_LIMIT: int

@final
class Selector(Step):
    def __init__(self, source: Source, n: int, k: int, first: int, height: int) -> None: ...
    def use_tree(self, tree: KdTree, norm: int, shape: Shape, most_met: int) -> None: ...
    def write_lists(self, indices: ndarray, distances: ndarray) -> None: ...
    def write_cores(self, cores: ndarray, weights: ndarray | None, enough: float) -> None: ...
