"""How plain.pyx makes the source of a few rows, for the metrics whose set-up is one transform.

Each recipe gives the same bits as its metric in catalog.py does without parameters.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from .._kernels.formulas import FormulaSource
from .._kernels.source import NormSource, Shape
from .._kernels.transforms import Transform
from .catalog import ALIASES, BOOLEAN, NORM_METRICS, OPPOSITE
from .space import SQUARES
from .table import OVERFLOWS, no_distance

# The class of the source, its arguments after the rows, their transform, and whether they get unit length.
Recipe = tuple[type, tuple[Any, ...], Transform, bool]


def _norm(norm: int, shape: Shape, transform: Transform = Transform.UNCHANGED) -> Recipe:
    return NormSource, (norm, shape), transform, shape == Shape.HALF


def _formula(name: str, transform: Transform = Transform.UNCHANGED, fault: str = OVERFLOWS) -> Recipe:
    return FormulaSource, (name, partial(no_distance, "X", name, fault)), transform, False


RECIPES = {
    **{name: _norm(norm, shape) for name, (norm, shape, _) in NORM_METRICS.items()},
    **{name: _formula(name, Transform.TRUTHS) for name in BOOLEAN},
    "braycurtis": _formula("braycurtis", fault=OPPOSITE),
    "canberra": _formula("canberra"),
    "correlation": _norm(SQUARES, Shape.HALF, Transform.CENTERED),
    "cosine": _norm(SQUARES, Shape.HALF),
    "hamming": _formula("hamming"),
    "jensenshannon": _formula("jensenshannon", Transform.SHARES),
    "minkowski": _norm(SQUARES, Shape.ROOT),
    "seuclidean": _norm(SQUARES, Shape.ROOT, Transform.STANDARD),
}
RECIPES |= {alias: RECIPES[name] for alias, name in ALIASES.items() if name in RECIPES}
