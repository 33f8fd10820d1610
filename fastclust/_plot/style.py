"""What the pictures share. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

INK = "0.15"
GREY = (0.55, 0.55, 0.55, 1.0)
# Users' names are text, whatever dollar signs or backslashes they hold.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# A name needs this much of an axis to be read. A few are shown in any case, for those who zoom in.
LEAST_POINTS = 4.0
FEW_NAMES = 100
INCHES_A_NAME = 0.11  # in a figure that we open
MOST_NUMBERS = 60  # more clusters than this are only coloured


def panel(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def palette() -> np.ndarray:
    """RGBA of distinct colours, the strong ones first, and no grey."""
    from matplotlib import colormaps

    shades = np.delete(colormaps["tab20"](np.arange(20)), [14, 15], axis=0)
    return np.concatenate([shades[::2], shades[1::2]])


def cluster_colors(labels: np.ndarray) -> np.ndarray:
    """RGBA for each label. Grey is kept for -1."""
    colors = palette()
    return np.vstack([colors, GREY])[np.where(labels < 0, -1, labels % len(colors))]


def number_cluster(ax: Axes, label: int, place: Any, offset: tuple[float, float] = (0, 0)) -> None:
    """Write a cluster's label on a tag, `offset` points from its place."""
    tag = {"boxstyle": "round,pad=0.18", "fc": "white", "ec": cluster_colors(np.array(label)), "lw": 0.9}
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": 7.5, "color": INK, "bbox": tag}
    ax.annotate(str(label), tuple(place), offset, textcoords="offset points", **style)


def as_text(name: Any) -> str:
    if isinstance(name, tuple):
        return ", ".join(map(as_text, name))
    return str(name).removesuffix(" 00:00:00") if isinstance(name, datetime) else str(name)


def points_along(axis: Axis) -> float:
    ax: Any = axis.axes
    return (ax.bbox.width if axis is ax.xaxis else ax.bbox.height) * 72 / ax.figure.dpi


def names_fit(axis: Axis, count: int) -> bool:
    return count <= max(FEW_NAMES, points_along(axis) / LEAST_POINTS)


def name_ticks(axis: Axis, places: Any, names: Sequence[Any]) -> None:
    """Names along an axis, as large as fits, or none if they do not fit."""
    if not names_fit(axis, len(names)):
        axis.set_ticks([])
        return
    points, texts = points_along(axis) / len(names), list(map(as_text, names))
    size = min(0.95 * points, 9)
    widest = 0.7 * size * max(map(len, "\n".join(texts).split("\n")))
    upright = axis.axis_name == "x" and widest > points  # type: ignore[attr-defined]
    axis.set_tick_params(tick1On=False, tick2On=False, length=0, labelsize=size, labelrotation=90 * upright)
    axis.set_ticks(places, texts, **LITERAL)
