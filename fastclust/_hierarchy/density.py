"""Flat clusters that are chosen by their stability, each at its own height, as in HDBSCAN."""

from __future__ import annotations

import math

import numpy as np

from .._core.threads import ThreadPool
from .._kernels.dendrogram.condensing import condense, outlast_descendants, topmost
from .._metrics import Space
from .layout import Layout
from .merges import Merges, originals

ROOT = 0


def equal_rows_first(edges: Merges, space: Space, pool: ThreadPool) -> Merges:
    """The merges of a density tree, in an order of ties in which equal rows act as one row with a weight.

    In the spanning tree a copy is a leaf, on an edge as long as its core distance. Other edges tie with that,
    and a split among them would give the copy another label than the first row that it equals.
    """
    if (firsts := originals(space, pool)) is None:
        return edges
    ends = edges.pairs[:, 1]
    is_copy = firsts[ends] != ends
    copies = np.column_stack([firsts[ends[is_copy]], ends[is_copy]]), edges.heights[is_copy]
    return Merges.joined([copies, (edges.pairs[~is_copy], edges.heights[~is_copy])]).by_height(pool)


class CondensedTree:
    """The branches that weigh `min_size` or more, and the height at which each row leaves them.

    A row of weight w stands for w equal rows, which part at its core distance, or else at 0.
    """

    def __init__(
        self,
        tree: Layout,
        min_size: float,
        weights: np.ndarray | None = None,
        core_distances: np.ndarray | None = None,
    ) -> None:
        levels = np.concatenate([np.zeros(tree.n) if core_distances is None else core_distances, tree.levels])
        unit = math.ldexp(0.5, math.frexp(levels[-1])[1])  # keeps 1 / height in range
        weights = np.ones(tree.n) if weights is None else weights
        self.parents, self.births, self.sizes, self.stabilities, self.homes, self.exits = condense(
            tree.children, levels, weights, min_size, unit
        )

    def most_stable(self, max_size: float = math.inf, with_root: bool = False) -> np.ndarray:
        """Marks clusters, of which the topmost have the greatest sum of stabilities."""
        allowed = self.sizes <= max_size
        allowed[ROOT] &= with_root
        return outlast_descendants(self.parents, self.stabilities, allowed)

    def finest(self) -> np.ndarray:
        """Marks the clusters that do not split."""
        return np.bincount(self.parents, minlength=len(self.parents)) == 0

    def raised_to(self, height: float, marked: np.ndarray, with_root: bool) -> np.ndarray:
        """Marks in place of each chosen cluster that was born below `height` its ancestor born above."""
        chosen = np.flatnonzero(topmost(self.parents, marked) == np.arange(len(marked)))
        first_low = topmost(self.parents, self.births <= height)[chosen[self.births[chosen] < height]]
        ancestors, marked = self.parents[first_low], marked.copy()
        marked[ancestors if with_root else np.where(ancestors == ROOT, first_low, ancestors)] = True
        return marked

    def members(self, marked: np.ndarray) -> np.ndarray:
        """The topmost marked cluster that holds each row, or -1."""
        return topmost(self.parents, marked)[self.homes]

    def deaths(self) -> np.ndarray:
        """The height at which each cluster splits, or loses its last rows."""
        deaths = np.full(len(self.parents), np.inf)
        np.minimum.at(deaths, self.homes, self.exits)
        deaths[self.parents[1:]] = self.births[1:]
        return deaths

    def strengths(self, members: np.ndarray) -> np.ndarray:
        """The density at which each row leaves its cluster, as a share of that at the cluster's death."""
        deaths = self.deaths()[members]
        shares = np.divide(deaths, self.exits, out=np.ones(len(members)), where=self.exits > deaths)
        return np.where(members < 0, 0, shares)
