from enum import IntEnum

from numpy import ndarray

from ..core.dispatcher import Step

class Transform(IntEnum):
    LEVELED = 0
    CENTERED = 1
    RANKS = 2

class RowTransform(Step):
    def __init__(self, transform: Transform, values: ndarray, unit: bool) -> None: ...

class RowProduct(Step):
    def __init__(self, values: ndarray, matrix: ndarray) -> None: ...
