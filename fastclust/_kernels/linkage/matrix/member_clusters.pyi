from collections.abc import Callable
from typing import Any, final

from numpy import ndarray

from ...distances.source import Source
from ..clusters import Clusters, Method

@final
class MemberClusters(Clusters):
    base: Source
    sizes: ndarray
    def __init__(
        self,
        base: Source,
        method: Method,
        moments: ndarray,
        members: ndarray | None = None,
        lists: ndarray | None = None,
    ) -> None: ...
    def take(self, chosen: ndarray) -> MemberClusters: ...

@final
class Triangles(Source):
    def __init__(
        self, clusters: MemberClusters, square: ndarray, pool: Any, report: Callable[[int, int], object]
    ) -> None: ...
