from numpy import ndarray

from ...core.dispatcher import Step

class Extrapolate(Step):
    def __init__(
        self,
        centers: ndarray,
        targets: ndarray,
        stretch: float,
        stretches: ndarray | None,
        unit: bool,
        out: ndarray,
    ) -> None: ...

class Partners(Step):
    partners: ndarray
    prices: ndarray
    def __init__(self, centers: ndarray, weights: ndarray, manhattan: bool, root: bool) -> None: ...

class Weiszfeld(Step):
    medians: ndarray
    centers: ndarray
    pivots: ndarray
    def __init__(self, starts: ndarray, precision: float) -> None: ...
    def step(self, sums: tuple[ndarray, ...]) -> Step: ...
