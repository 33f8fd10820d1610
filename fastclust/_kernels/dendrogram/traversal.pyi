from enum import IntEnum

from numpy import ndarray

class Fault(IntEnum):
    NONE = 0
    UNKNOWN_CLUSTER = 1
    JOINED_CLUSTER = 2
    BAD_HEIGHT = 3
    WRONG_SIZE = 4

def read_matrix(
    matrix: ndarray, children: ndarray, sizes: ndarray, heights: ndarray
) -> tuple[int, Fault]: ...
def place_nodes(children: ndarray, sizes: ndarray, starts: ndarray) -> None: ...
def raise_to_children(children: ndarray, heights: ndarray) -> None: ...
def cophenetic_rows(
    places: ndarray, joins: ndarray, heights: ndarray, out: ndarray, start: int, stop: int
) -> None: ...
