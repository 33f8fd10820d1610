from typing import Any

from numpy import ndarray

from .source import Shape, Source

def small_tree(source: Source, method: str) -> ndarray | None: ...
def plain_tree(
    values: Any, method: Any, metric: Any, norms: dict[str, tuple[int, Shape, int]]
) -> ndarray | None: ...
