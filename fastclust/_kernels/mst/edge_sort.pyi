from typing import Any

from numpy import ndarray

def sort_edges(pairs: ndarray, lengths: ndarray, pool: Any, ties_by_row: bool) -> tuple[ndarray, ndarray]: ...
