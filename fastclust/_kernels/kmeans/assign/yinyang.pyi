from numpy import ndarray

from ...filters.filter import Filter

MOST_GROUPS: int

class YinyangSearch:
    filter: Filter
    def __init__(self, filter: Filter, labels: ndarray, groups: int, group_width: int) -> None: ...
    def note_shifts(self, shifts: ndarray) -> None: ...
    def search(self, fresh: bool, start: int, stop: int) -> dict[str, int]: ...
