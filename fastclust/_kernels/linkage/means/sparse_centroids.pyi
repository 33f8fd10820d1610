from numpy import ndarray

from .centroids import Means, Rule

class SparseMeans(Means):
    def __init__(
        self, rule: Rule, starts: ndarray, columns: ndarray, values: ndarray, d: int, weights: ndarray | None
    ) -> None: ...
