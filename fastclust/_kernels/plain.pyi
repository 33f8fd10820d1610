from collections.abc import Mapping
from typing import Any

from .source import RowSource

def plain_source(values: Any, metric: Any, recipes: Mapping[str, tuple[Any, ...]]) -> RowSource | None: ...
