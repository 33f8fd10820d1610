from typing import final

from numpy import ndarray

from ...core.dispatcher import Step

@final
class Links(Step):
    def __init__(
        self,
        means: ndarray,
        totals: ndarray,
        lengths: ndarray,
        old: ndarray,
        pairs: ndarray,
        nearest: ndarray,
        partners: ndarray,
        prices: ndarray,
    ) -> None: ...
