from typing import Any

from numpy import ndarray

def touch(arrays: tuple[ndarray, ...], pool: Any) -> None: ...
