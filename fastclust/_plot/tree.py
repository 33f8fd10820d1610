"""The dendrogram."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .style import (
    INCHES_A_NAME,
    INK,
    MOST_NUMBERS,
    cluster_colors,
    name_ticks,
    names_fit,
    number_cluster,
    panel,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By the side of the root: the direction in which heights rise on the page, and the side of the leaves.
ORIENTATIONS = {
    "top": ((0, 1), "bottom"),
    "bottom": ((0, -1), "top"),
    "left": ((-1, 0), "right"),
    "right": ((1, 0), "left"),
}
MOST_LEAVES = 150  # that a figure of our own grows for
TAG_POINTS = 13  # the room that a cluster's number takes


class Branches(NamedTuple):
    lines: np.ndarray  # (m, 2, 2): the place and the height of both ends
    labels: np.ndarray  # the one cluster under each line, or -1
    roots: dict[int, tuple[float, float]]  # the place and the height of each cluster's top

    def draw(self, ax: Axes, orientation: str, span: tuple[float, float], least_top: float = 0) -> None:
        """The places in `span` run to the right, or downwards."""
        from matplotlib.collections import LineCollection

        (dx, dy), _ = ORIENTATIONS[orientation]
        lines, colors = self.lines[..., ::-1] if dx else self.lines, cluster_colors(self.labels)
        width = 1.1 if len(lines) <= 4 * MOST_LEAVES else 0.6
        ax.add_collection(LineCollection(list(lines), colors=colors, linewidths=width, capstyle="projecting"))
        heights = (0, 1.05 * self.lines[..., 1].max(initial=least_top) or 1.0)[:: dx + dy]
        ax.set(xlim=heights if dx else span, ylim=span[::-1] if dx else heights)


def leaves_fit(count: int, orientation: str, ax: Axes | None) -> bool:
    """Whether so many leaves can all have their names."""
    if ax is None:
        return count <= MOST_LEAVES
    return names_fit(ax.yaxis if orientation in ("left", "right") else ax.xaxis, count)


def plot_tree(
    branches: Branches, names: Sequence[Any], cut: float, caption: str, orientation: str, ax: Axes | None
) -> Axes:
    """Tip i stands at place i. An infinite `cut` is not drawn."""
    (dx, _), leaf_side = ORIENTATIONS[orientation]
    inches = INCHES_A_NAME * min(len(names), MOST_LEAVES)
    ax = panel(ax, (6, max(inches, 4)) if dx else (max(inches, 6), 4.5))
    branches.draw(ax, orientation, (-1, len(names)), cut if cut < np.inf else 0)
    if cut < np.inf:
        (ax.axvline if dx else ax.axhline)(cut, color=INK, linestyle="--", linewidth=0.9)

    leaves: Any = ax.yaxis if dx else ax.xaxis
    leaves.set_ticks_position(leaf_side)
    leaves.set_label_position(leaf_side)
    leaves.set_label_text(caption)
    name_ticks(leaves, np.arange(len(names)), names)
    (ax.xaxis if dx else ax.yaxis).set_label_text("height")
    ax.spines[["top", "right", "left" if dx else "bottom"]].set_visible(False)
    if 1 < len(branches.roots) <= MOST_NUMBERS:
        _number_roots(ax, branches.roots, orientation)
    return ax


def _number_roots(ax: Axes, roots: dict[int, tuple[float, float]], orientation: str) -> None:
    """Each number stands over its cluster, and moves up until it is clear of the others."""
    rising, taken = np.array(ORIENTATIONS[orientation][0]), np.empty((0, 2))
    for label, root in sorted(roots.items(), key=lambda item: item[1]):
        place = root[::-1] if rising[0] else root
        on_page, offset = ax.transData.transform(place) * 72 / ax.figure.dpi, 0.7 * TAG_POINTS * rising
        while (np.abs(taken - (on_page + offset)) < TAG_POINTS - 1).all(axis=1).any():
            offset = offset + TAG_POINTS * rising
        taken = np.vstack([taken, on_page + offset])
        number_cluster(ax, label, place, tuple(offset))
