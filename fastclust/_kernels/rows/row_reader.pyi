from numpy import ndarray

from ..core.dispatcher import Step

class RowReader:
    def __init__(
        self,
        values: ndarray,
        d: int,
        starts: ndarray | None,
        columns: ndarray | None,
        scale: float,
        unit: bool,
        origin: ndarray | None = None,
        factors: ndarray | None = None,
        fill_missing: bool = False,
    ) -> None: ...
    def magnitudes(self) -> Step: ...
    def first_faults(self) -> Step: ...

class Gather(Step):
    def __init__(self, reader: RowReader, chosen: ndarray | None, out: ndarray) -> None: ...
