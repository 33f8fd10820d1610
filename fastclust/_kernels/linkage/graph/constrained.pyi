from typing import final

import numpy as np

from ...core.dispatcher import Step

class GraphLinkage:
    n: int
    merged: int
    pairs: np.ndarray
    heights: np.ndarray
    def __init__(self, method: str, weights: np.ndarray) -> None: ...
    def connect(self, ends: np.ndarray, values: np.ndarray | None = None) -> Step: ...
    def run(self, seconds: float) -> bool: ...

@final
class Connecting(Step):
    def __init__(self, linkage: GraphLinkage, ends: np.ndarray, values: np.ndarray | None) -> None: ...

@final
class EdgeLinkage(GraphLinkage): ...

class WholeLinkage(GraphLinkage):
    def __init__(self, method: str, weights: np.ndarray, centers: bool) -> None: ...

@final
class CenterLinkage(WholeLinkage):
    def __init__(self, method: str, weights: np.ndarray, points: np.ndarray) -> None: ...
