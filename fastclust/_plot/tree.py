"""The dendrogram."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .style import INK, cluster_colors, name_ticks, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Branches(NamedTuple):
    lines: np.ndarray  # (m, 2, 2): the place and the height of both ends
    labels: np.ndarray  # the one cluster under each line, or -1

    @property
    def top(self) -> float:
        """A little above the highest merge."""
        return 1.05 * self.lines[..., 1].max(initial=0) or 1.0

    def draw(self, ax: Axes, sideways: bool = False) -> None:
        from matplotlib.collections import LineCollection

        lines, colors = self.lines[..., ::-1] if sideways else self.lines, cluster_colors(self.labels)
        ax.add_collection(LineCollection(list(lines), colors=colors, linewidths=1.1, capstyle="projecting"))


def plot_tree(branches: Branches, names: Sequence[Any], cut: float, caption: str, ax: Axes | None) -> Axes:
    """Tip i stands at place i. An infinite `cut` is not drawn."""
    ax = panel(ax, (min(max(0.11 * len(names), 6), 11), 4.5))
    branches.draw(ax)
    top = branches.top
    if cut < np.inf:
        ax.axhline(cut, color=INK, linestyle="--", linewidth=0.9)
        top = max(top, 1.05 * cut)
    ax.set(xlim=(-1, len(names)), ylim=(0, top), xlabel=caption, ylabel="height")
    name_ticks(ax.xaxis, np.arange(len(names)), names)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax
