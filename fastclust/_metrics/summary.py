"""What `describe` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import counted

# The printed table has at most this many clusters and columns of means, and cells of this many characters.
PRINTED_CLUSTERS = 30
PRINTED_COLUMNS = 12
WIDEST_CELL = 40


@dataclass(frozen=True, eq=False, repr=False)
class ClusterSummary:
    """A description of k clusters, in the order of their labels.

    Attributes
    ----------
    clusters : array of shape (k,)
        The labels, without noise.
    sizes : int64 array of shape (k,)
    means : array of shape (k, d), or None for precomputed distances
        Of the values present, in the units of X. For a column of text or categories it is the commonest
        value, and the array then holds objects.
    radii : float64 array of shape (k,)
        The mean distance of a cluster's rows from its centre. That is its row of `means`, or its most central
        row under "hamming", a metric of truth values, a function, or precomputed distances. Rows
        with no value to measure are left out.
    examples : list of k lists
        Each cluster's most central rows: their labels in a pandas index, or else their positions.
    columns : tuple or None
        The names of the columns of `means`, if X was a frame.

    Examples
    --------
    >>> import fastclust as fc
    >>> summary = fc.describe([0, 1, 5, 20], ["a", "a", "a", "b"], examples=2)
    >>> summary.means.tolist(), summary.radii.tolist(), summary.examples
    ([[2.0], [20.0]], [2.0, 0.0], [[1, 0], [3]])
    """

    clusters: np.ndarray
    sizes: np.ndarray
    means: np.ndarray | None
    radii: np.ndarray
    examples: list[list[Any]]
    columns: tuple[Any, ...] | None

    def to_pandas(self) -> Any:
        """A frame with a row for each cluster: its size, its radius, its means and its examples."""
        import pandas as pd

        frame = pd.DataFrame(
            self.means, pd.Index(self.clusters, name="cluster"), self._names()
        ).infer_objects()
        frame.insert(0, "size", self.sizes)
        frame.insert(1, "radius", self.radii)
        frame["examples"] = pd.Series(self.examples, frame.index, object)
        return frame

    def _names(self) -> list[Any]:
        """Those of the columns of `means`, kept apart from the summary's own."""
        names = self.columns or range(0 if self.means is None else self.means.shape[1])
        return [f"{name} (mean)" if name in ("size", "radius", "examples") else name for name in names]

    def __repr__(self) -> str:
        k, names = len(self.clusters), self._names()
        table = [["cluster", "size", "radius", *map(_cell, names[:PRINTED_COLUMNS]), "examples"]]
        for i in range(min(k, PRINTED_CLUSTERS)):
            means: Any = [] if self.means is None else self.means[i, :PRINTED_COLUMNS]
            values = self.clusters[i], f"{self.sizes[i]:,}", self.radii[i], *means
            table.append([*map(_cell, values), _cell(", ".join(map(str, self.examples[i])))])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in table]
        if k > PRINTED_CLUSTERS or len(names) > PRINTED_COLUMNS:
            lines.append(
                f"... to_pandas() has all {counted(k, 'cluster')} and {counted(len(names), 'column')}"
            )
        title = f"ClusterSummary: {counted(k, 'cluster')} of {counted(self.sizes.sum(), 'row')}"
        return "\n".join([title, *lines])


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    text = "".join(character if character.isprintable() else " " for character in str(value))
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 3]}..."
