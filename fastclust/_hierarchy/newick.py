"""Trees as Newick text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .layout import Layout

# Some readers keep the quotes, so only names with syntax in them get any: that of Newick, where an underscore
# stands for a space, and that of Nexus.
_has_syntax = re.compile(r"""[\s()\[\]':;,_{}="\\]""").search
# Nodes formatted at a time, which bounds the wait for Ctrl-C.
BATCH = 50_000


def newick(tree: Layout, names: Sequence[Any] | None) -> str:
    """Each node is written as its subtree ends, so no walk is needed."""
    n = tree.n
    lengths = np.zeros(2 * n - 1)
    lengths[tree.children] = tree.heights[n:, None] - tree.heights[tree.children]
    is_left = np.zeros(2 * n - 1, bool)
    is_left[tree.children[:, 0]] = True
    # A subtree of m leaves is a span of 2m - 1 nodes in the text, and its root is the last.
    spans = Layout(tree.children, 2 * tree.sizes - 1, tree.heights)
    order = np.empty(2 * n - 1, np.int64)
    order[spans.starts + spans.sizes - 1] = np.arange(2 * n - 1)
    opened = np.bincount(tree.starts[n:], minlength=n)[tree.starts]

    def head(node: int, brackets: int) -> str:
        if node >= n:
            return ")"
        return "(" * brackets + (str(node) if names is None else _quoted(str(names[node])))

    parts = []
    for first in range(0, 2 * n - 2, BATCH):
        nodes = order[first : min(first + BATCH, 2 * n - 2)]
        columns = (nodes.tolist(), opened[nodes].tolist(), lengths[nodes].tolist(), is_left[nodes].tolist())
        parts.append(
            "".join(
                f"{head(node, brackets)}:{repr(length).removesuffix('.0')}{',' if left else ''}"
                for node, brackets, length, left in zip(*columns, strict=True)
            )
        )
    return "".join([*parts, head(2 * n - 2, 0), ";"])


def _quoted(name: str) -> str:
    is_bare = name and name.isprintable() and not _has_syntax(name)
    return name if is_bare else "'" + name.replace("'", "''") + "'"
