from typing import final

from numpy import ndarray

from ...core.dispatcher import Step
from ...distances.centers import Centers
from ...filters.filter import Codes, Panels

MOST_GROUPS: int
TILE_HEIGHT: int

@final
class YinyangSearch(Step):
    def __init__(self, centers: Centers, labels: ndarray, groups: int, group_width: int) -> None: ...
    def use(self, codes: Codes, panels: Panels) -> None: ...
    def note_shifts(self, shifts: ndarray) -> None: ...
    def from_row(self, first: int) -> YinyangSearch: ...
