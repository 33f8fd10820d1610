from numpy import ndarray

from ...filters.filter import Screen

MOST_GROUPS: int

class BoundedSearch:
    screen: Screen
    def __init__(self, screen: Screen, labels: ndarray, groups: int, group_width: int) -> None: ...
    def note_shifts(self) -> None: ...
    def search(self, fresh: bool, start: int, stop: int) -> dict[str, int]: ...
