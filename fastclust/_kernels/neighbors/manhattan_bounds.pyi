from collections.abc import Callable
from typing import Any, final

from numpy import ndarray

from ..distances.source import Source
from .points import Points

@final
class ManhattanBounds(Source):
    def __init__(
        self, points: Points, lows: ndarray, span: float, pool: Any, report: Callable[[int, int], object]
    ) -> None: ...
