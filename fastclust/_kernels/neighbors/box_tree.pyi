from typing import Any

from numpy import ndarray

TREE_COLUMNS: int

class BoxTree:
    parts: int
    def __init__(self, leaf_boxes: ndarray, pool: Any) -> None: ...
