import numpy as np

class Nests:
    parts: int
    def __init__(self, leaf_boxes: np.ndarray) -> None: ...
