"""The part of a tree that a picture shows, as lines."""

from __future__ import annotations

import numpy as np

from .._plot.tree import Branches
from .cut import Cut
from .layout import Layout

USUAL_TIPS = 80
MOST_TIPS = 1000  # that can be told apart


class Outline:
    """The merges that a cut undoes, then the highest others, and the subtrees, or tips, that they join.

    In a tree too large to draw whole, merges that only shed fewer than `min_size` rows are passed over. Else
    stray rows would fill the picture, and the clusters would be one tip.
    """

    def __init__(self, tree: Layout, cut: Cut, most_tips: int, may_grow: bool) -> None:
        """If it may grow, it gets as many more tips as it takes for each cluster to keep its colour."""
        self.tree, self.caption = tree, ""
        is_undone = np.zeros(tree.n - 1, bool)
        is_undone[cut.undone] = True
        merges = tree.merge_order[is_undone[tree.merge_order].argsort(kind="stable")]
        if tree.n > most_tips and cut.min_size > 1:
            left, right = tree.sizes[tree.children.T] >= cut.min_size
            merges = merges[(left & right)[merges]]
            self.caption = f"\nbranches under {cut.min_size:,} left out"
        if may_grow:
            most_tips = max(most_tips, min(int(is_undone[merges].sum()) + 1, MOST_TIPS))
        self.merges = merges[max(len(merges) - most_tips + 1, 0) :]
        if len(self.merges) < tree.n - 1:
            self.caption = f"{tree.n:,} leaves, condensed (branch sizes){self.caption}"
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
        # A subtree is a span of tips. Its top and its other end are kept at both of its ends.
        tops = [(x, 0.0, label) for x, label in zip(places, self.tip_labels(labels), strict=True)]
        other_end = list(range(len(tops)))
        lines, line_labels, roots = [], [], {label: (x, y) for x, y, label in tops}
        for height, gap in zip(self.tree.heights[self.tree.n + self.merges], self.gaps, strict=True):
            (left, _, left_label), (right, _, right_label) = sides = tops[gap : gap + 2]
            middle, shared = (left + right) / 2, left_label if left_label == right_label else -1
            for x, y, label in sides:
                lines += [[(x, y), (x, height)], [(x, height), (middle, height)]]
                line_labels += [label, shared]
            first, last = other_end[gap], other_end[gap + 1]
            other_end[first], other_end[last] = last, first
            tops[first] = tops[last] = (middle, height, shared)
            roots[shared] = middle, height
        roots.pop(-1, None)
        return Branches(np.reshape(lines, (-1, 2, 2)), np.array(line_labels, int), roots)
