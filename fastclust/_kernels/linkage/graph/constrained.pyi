from typing import final

from numpy import ndarray

from ...._core.progress import Report
from ..clusters import Clusters

class GraphLinkage:
    n: int
    merged: int
    pairs: ndarray
    heights: ndarray
    def __init__(self, clusters: Clusters, report: Report) -> None: ...

@final
class EdgeLinkage(GraphLinkage):
    def merge_along(self, ends: ndarray, lengths: ndarray) -> None: ...

@final
class WholeLinkage(GraphLinkage):
    def __init__(self, clusters: Clusters, report: Report, by_recurrence: bool) -> None: ...
    def merge_along(self, ends: ndarray) -> None: ...
