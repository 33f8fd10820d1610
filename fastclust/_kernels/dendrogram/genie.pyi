from numpy import ndarray

from ..core.dispatcher import Step

class GenieOrder(Step):
    def __init__(self, pairs: ndarray, sizes: ndarray, threshold: float, order: ndarray) -> None: ...
