from numpy import ndarray

from ..._core.progress import Report
from ..._core.threads import ThreadPool
from ..core.dispatcher import Step
from .source import Source

class Sweep(Step):
    def __init__(self, source: Source, items: ndarray | None = None) -> None: ...
    def run_on(self, pool: ThreadPool, report: Report) -> None: ...

class CondensedWriter(Sweep):
    def __init__(self, source: Source, out: ndarray) -> None: ...

class SquareWriter(Sweep):
    def __init__(self, source: Source, out: ndarray) -> None: ...
