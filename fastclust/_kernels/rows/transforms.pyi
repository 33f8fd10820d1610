from enum import IntEnum

from numpy import ndarray

from ..core.dispatcher import Step

class Transform(IntEnum):
    TRUTHS = 0
    LEVELED = 1
    CENTERED = 2
    SHARES = 3
    RANKS = 4

class RowTransform(Step):
    def __init__(self, transform: Transform, values: ndarray, shares: ndarray | None, unit: bool) -> None: ...

class RowProduct(Step):
    def __init__(self, values: ndarray, matrix: ndarray) -> None: ...

class OnSphere(Step):
    def __init__(self, angles: ndarray, out: ndarray) -> None: ...
