from numpy import ndarray

class NeighborLists:
    keys: ndarray
    items: ndarray
    radius: ndarray
    rank: ndarray
    def __init__(self, rank: ndarray, width: int) -> None: ...
    def reset(self, chosen: ndarray) -> None: ...
