from numpy import ndarray

class Nests:
    parts: int
    def __init__(self, leaf_boxes: ndarray) -> None: ...
