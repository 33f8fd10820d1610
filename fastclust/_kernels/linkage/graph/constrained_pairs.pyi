from typing import final

import numpy as np

from ...._core.threads import ThreadPool
from ...core.dispatcher import Step
from ...distances.source import Source
from .constrained import WholeLinkage

@final
class PairLinkage(WholeLinkage):
    def __init__(self, method: str, weights: np.ndarray, source: Source, pool: ThreadPool) -> None: ...

@final
class EdgeLengths(Step):
    def __init__(self, source: Source, ends: np.ndarray, lengths: np.ndarray) -> None: ...

@final
class Kruskal(Step):
    def __init__(self, ends: np.ndarray, parents: np.ndarray, joins: np.ndarray) -> None: ...
