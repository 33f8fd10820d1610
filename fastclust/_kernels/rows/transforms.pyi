from enum import IntEnum

from numpy import ndarray

class Transform(IntEnum):
    UNCHANGED = 0
    TRUTHS = 1
    LEVELED = 2
    CENTERED = 3
    SHARES = 4
    STANDARD = 5

def transform_rows(
    transform: Transform,
    values: ndarray,
    shares: ndarray | None,
    out: ndarray,
    unit: bool,
    start: int,
    stop: int,
) -> int: ...
def centered(values: ndarray) -> ndarray: ...
def standardize(values: ndarray) -> int: ...
