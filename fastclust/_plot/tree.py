"""The dendrogram."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._hierarchy.cut import cut_labels
from .._hierarchy.layout import Layout
from .style import INK, cluster_colors, name_ticks, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Outline:
    """The highest merges of a tree, and the subtrees, or tips, that they join.

    In a tree too large to draw whole, merges that only shed fewer than `min_size` rows are passed over. Else
    stray rows would fill the picture, and the clusters would be one tip.
    """

    def __init__(self, tree: Layout, most_tips: int, min_size: int = 1) -> None:
        self.tree = tree
        merges = tree.merge_order
        if tree.n > most_tips and min_size > 1:
            left, right = tree.sizes[tree.children.T] >= min_size
            merges = merges[(left & right)[merges]]
        self.merges = merges[max(len(merges) - most_tips + 1, 0) :]
        # Merge i stands in the gap between tips gaps[i] and gaps[i] + 1.
        self.gaps = np.argsort(np.argsort(tree.seams(self.merges)))
        self.tips = np.full(len(self.merges) + 1, 2 * tree.n - 2)
        for merge, gap in zip(self.merges[::-1], self.gaps[::-1], strict=True):
            self.tips[gap : gap + 2] = tree.children[merge]

    def tip_labels(self, labels: np.ndarray) -> np.ndarray:
        """The one cluster in each tip, or -1 where it holds none or several."""
        placed = labels[self.tree.leaves]
        found = np.full(len(self.tips), -1)
        starts, sizes = self.tree.starts[self.tips], self.tree.sizes[self.tips]
        for i, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            run = placed[start : start + size]
            if np.all((run == run.max()) | (run < 0)):
                found[i] = run.max()
        return found

    def draw(self, ax: Axes, places: np.ndarray, labels: np.ndarray, sideways: bool = False) -> None:
        """Draw the branches down to tips at `places`, each in the colour of the one cluster under it."""
        from matplotlib.collections import LineCollection

        # A subtree is a run of tips. Its top and its other end are kept at both of its ends.
        tops = [(x, 0.0, label) for x, label in zip(places, self.tip_labels(labels), strict=True)]
        other_end = list(range(len(tops)))
        lines, line_labels = [], []
        for height, gap in zip(self.tree.heights[self.tree.n + self.merges], self.gaps, strict=True):
            (left, _, left_label), (right, _, right_label) = sides = tops[gap : gap + 2]
            middle, shared = (left + right) / 2, left_label if left_label == right_label else -1
            for x, y, label in sides:
                lines += [[(x, y), (x, height)], [(x, height), (middle, height)]]
                line_labels += [label, shared]
            first, last = other_end[gap], other_end[gap + 1]
            other_end[first], other_end[last] = last, first
            tops[first] = tops[last] = (middle, height, shared)
        points = np.reshape(lines, (-1, 2, 2))[..., :: -1 if sideways else 1]
        colors = cluster_colors(np.array(line_labels, int))
        ax.add_collection(LineCollection(list(points), colors=colors, linewidths=1.1, capstyle="projecting"))

    @property
    def top(self) -> float:
        """A little above the highest merge."""
        return 1.05 * self.tree.heights[self.tree.n + self.merges].max(initial=0) or 1.0


def plot_tree(
    tree: Layout,
    names: Sequence[Any] | None,
    undone: int,
    height: float | None,
    min_size: int,
    max_leaves: int,
    ax: Axes | None,
) -> Axes:
    outline = Outline(tree, max_leaves, min_size)
    places = np.arange(len(outline.tips))
    ax = panel(ax, (min(max(0.11 * len(places), 6), 11), 4.5))
    outline.draw(ax, places, cut_labels(tree, undone, min_size))
    if height is None and undone:
        levels = np.append(0, tree.levels[tree.merge_order])
        height = levels[-undone - 1] / 2 + levels[-undone] / 2
    top = outline.top
    if height is not None and height < np.inf:
        ax.axhline(height, color=INK, linestyle="--", linewidth=0.9)
        top = max(top, 1.05 * height)

    def name(tip: int) -> Any:
        if tip >= tree.n:
            return f"({tree.sizes[tip]:,})"
        return tip if names is None else names[tip]

    ax.set(xlim=(-1, len(places)), ylim=(0, top), ylabel="height")
    name_ticks(ax.xaxis, places, [name(tip) for tip in outline.tips])
    if len(places) < tree.n:
        left_out = f"\nbranches under {min_size:,} left out" * (min_size > 1)
        ax.set_xlabel(f"{tree.n:,} leaves, condensed (branch sizes){left_out}")
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax
