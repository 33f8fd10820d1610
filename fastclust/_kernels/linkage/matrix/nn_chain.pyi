from enum import IntEnum

from numpy import ndarray

class Outcome(IntEnum):
    GOING = 0
    WAITING = 1
    DONE = 2

class Finder: ...

class Order:
    def advance(self) -> int: ...

class Chain(Order):
    def __init__(self, finder: Finder) -> None: ...

class ClosestFirst(Order):
    bounds: ndarray
    def __init__(self, finder: Finder) -> None: ...
