from typing import final

@final
class MergeBoxes:
    def __init__(self, n: int, d: int, norm: int, unit: bool) -> None: ...
