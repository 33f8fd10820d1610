from typing import final

from numpy import ndarray

from .filter import Filter

REMAINDER_COLUMNS: int

@final
class PrincipalFilter(Filter):
    def __init__(self, origin: ndarray, scale: float, axes: ndarray, usual_remainder: float) -> None: ...
