from collections.abc import Callable
from typing import final

import numpy as np

class Cancelled(Exception): ...

class Step:
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def results(self) -> int: ...

@final
class MethodStep(Step): ...

@final
class PythonStep(Step):
    def __init__(self, function: Callable[[int, int, int], object]) -> None: ...

@final
class Fill(Step):
    def __init__(self, values: np.ndarray, value: int) -> None: ...

@final
class Tasks:
    def __init__(self, step: Step, n: int, length: int, results: np.ndarray | None) -> None: ...
    @property
    def count(self) -> int: ...

@final
class Dispatcher:
    def __new__(cls, size: int, spin: bool) -> Dispatcher: ...
    @property
    def busy(self) -> bool: ...
    def run_briefly(self, step: Step, n: int) -> np.ndarray: ...
    def run_alone(
        self,
        tasks: Tasks,
        report: Callable[[int, int], object] | None = None,
        seconds: np.ndarray | None = None,
    ) -> None: ...
    def run(
        self,
        tasks: Tasks,
        threads: int,
        start_threads: Callable[[int], object],
        report: Callable[[int, int], object] | None = None,
    ) -> None: ...
    def serve(self, number: int) -> None: ...
    def close(self) -> None: ...
