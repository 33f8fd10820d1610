from .filter import Screen

SPEEDUP: int
MOST_COLUMNS: int

class ByteScreen(Screen): ...
