from .filter import Filter

SPEEDUP: int
MOST_COLUMNS: int

class Int8Filter(Filter): ...
