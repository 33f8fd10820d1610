from typing import Any

from numpy import ndarray

class KdTree:
    n: int
    d: int
    order: ndarray
    nodes: ndarray
    boxes: ndarray
    leaves: ndarray
    def __init__(
        self, order: ndarray, starts: ndarray, depths: ndarray, leaf_boxes: ndarray, pool: Any
    ) -> None: ...
