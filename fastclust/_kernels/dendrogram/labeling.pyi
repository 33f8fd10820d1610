from typing import Any

from numpy import ndarray

def closes_cycle(pairs: ndarray, n: int) -> ndarray: ...
def linkage_matrix(
    pairs: ndarray, heights: ndarray, stretch: int, lowest_rows: bool, pool: Any
) -> ndarray: ...
