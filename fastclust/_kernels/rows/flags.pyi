from typing import Any

from numpy import ndarray

def flagged(flags: ndarray, pool: Any) -> ndarray: ...
