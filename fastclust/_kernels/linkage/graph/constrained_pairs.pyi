from typing import final

from numpy import ndarray

from ...._core.threads import ThreadPool
from ...core.dispatcher import Step
from ...distances.source import Source
from ..clusters import Clusters, Method

@final
class RowLists(Clusters):
    def __init__(self, method: Method, moments: ndarray, source: Source, pool: ThreadPool) -> None: ...

@final
class EdgeLengths(Step):
    def __init__(self, source: Source, firsts: ndarray, seconds: ndarray, lengths: ndarray) -> None: ...
