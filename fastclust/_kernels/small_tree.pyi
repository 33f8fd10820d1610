from collections.abc import Mapping
from typing import Any

from numpy import ndarray

from .source import Source

def small_tree(source: Source, method: str) -> ndarray | None: ...
def small_mst(source: Source | None) -> tuple[ndarray, ndarray] | None: ...
def plain_tree(
    values: Any, method: Any, metric: Any, recipes: Mapping[str, tuple[Any, ...]], as_scipy: bool
) -> ndarray | None: ...
