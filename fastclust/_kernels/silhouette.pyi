from numpy import ndarray

from .source import Source
from .sweep import Sweep

class MeanDistances(Sweep):
    def __init__(
        self, source: Source, items: ndarray, starts: ndarray, stops: ndarray, own: ndarray, nearest: ndarray
    ) -> None: ...
