"""What the pictures share. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

INK = "0.15"
GREY = (0.55, 0.55, 0.55, 1.0)
# Users' names are text, whatever dollar signs or backslashes they hold.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_NAMES = 100


def panel(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def cluster_colors(labels: np.ndarray) -> np.ndarray:
    """RGBA for each label. Grey is kept for -1."""
    from matplotlib import colormaps

    shades = np.delete(colormaps["tab20"](np.arange(20)), [14, 15], axis=0)
    palette = np.concatenate([shades[::2], shades[1::2], [GREY]])
    return palette[np.where(labels < 0, -1, labels % len(shades))]


def name_ticks(axis: Axis, places: Any, names: Sequence[Any]) -> None:
    """Names along an axis, as large as fits. Too many to read are left out."""
    if len(names) > MOST_NAMES:
        axis.set_ticks([])
        return
    ax: Any = axis.axes
    across = axis is ax.xaxis
    points = (ax.bbox.width if across else ax.bbox.height) * 72 / ax.figure.dpi / len(names)
    texts = [str(name) for name in names]
    size = min(max(0.95 * points, 4), 9)
    upright = across and 0.7 * size * max(map(len, "\n".join(texts).split("\n"))) > points
    axis.set_tick_params(tick1On=False, tick2On=False, length=0, labelsize=size, labelrotation=90 * upright)
    axis.set_ticks(places, texts, **LITERAL)
