"""The part of a tree that a picture shows, as lines."""

from __future__ import annotations

import numpy as np

from .._plot.tree import Branches
from .layout import Layout


class Outline:
    """The highest merges of a tree, and the subtrees, or tips, that they join.

    In a tree too large to draw whole, merges that only shed fewer than `min_size` rows are passed over. Else
    stray rows would fill the picture, and the clusters would be one tip.
    """

    def __init__(self, tree: Layout, most_tips: int, min_size: int = 1) -> None:
        self.tree, self.caption = tree, ""
        merges = tree.merge_order
        if tree.n > most_tips:
            self.caption = f"{tree.n:,} leaves, condensed (branch sizes)"
        if tree.n > most_tips and min_size > 1:
            self.caption += f"\nbranches under {min_size:,} left out"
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

    def branches(self, places: np.ndarray, labels: np.ndarray) -> Branches:
        """The lines down to tips at `places`."""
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
        return Branches(np.reshape(lines, (-1, 2, 2)), np.array(line_labels, int))
