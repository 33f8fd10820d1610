from enum import IntEnum

from numpy import ndarray

from ..core.dispatcher import Step

class Transform(IntEnum):
    TRUTHS = 0
    LEVELED = 1
    CENTERED = 2
    SHARES = 3

class RowTransform(Step):
    def __init__(self, transform: Transform, values: ndarray, shares: ndarray | None, unit: bool) -> None: ...
