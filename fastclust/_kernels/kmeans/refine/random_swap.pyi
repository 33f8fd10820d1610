from numpy import ndarray

from .hartigan import Hartigan

class RandomSwaps:
    def __init__(self, mover: Hartigan) -> None: ...
    def run(self, uniforms: ndarray, sweeps: int) -> None: ...
