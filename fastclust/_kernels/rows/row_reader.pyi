from numpy import ndarray

class RowReader:
    plain_float32: bool
    def __init__(
        self,
        values: ndarray,
        d: int,
        starts: ndarray | None,
        columns: ndarray | None,
        scale: float,
        unit: bool,
    ) -> None: ...
    def magnitude(self, start: int, stop: int) -> float: ...
    def first_zero_row(self, start: int, stop: int) -> int: ...
    def gather(self, chosen: ndarray, out: ndarray) -> None: ...
