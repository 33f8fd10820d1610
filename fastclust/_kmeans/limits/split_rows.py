"""Gives each row that the cheapest transport splits among clusters to just one of them.

This is the rounding of Shmoys and Tardos. Each cluster lines up its shares of such rows, heaviest row first,
and cuts the line into slots of one row. Any matching of rows to slots that fills the full slots changes a
cluster's weight by less than the heaviest row. The shares are a fractional matching, and shifting them around
cycles and along paths, never to a higher cost, makes it a whole one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np

WHOLE = 2**30  # the shares of one row; what is less than one share is the rounding of the weights

Node: TypeAlias = "int | tuple[int, int]"  # a row, or a cluster and one of its slots
Graph: TypeAlias = "dict[Node, dict[Node, list]]"  # each edge holds its share and its cost, for both its ends


def round_split_rows(pieces: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each row and its cluster. `pieces` holds a row, a cluster, an amount and a cost in each of its rows."""
    graph = _slot_graph(pieces)
    for row in [node for node in graph if isinstance(node, int)]:
        while len(graph[row]) > 1:
            _shift(graph, _cycle_or_path(graph, row))
        (slot,) = graph[row]
        assert isinstance(slot, tuple)
        yield row, slot[0]


def _slot_graph(pieces: np.ndarray) -> Graph:
    by_row = defaultdict(list)
    for row, cluster, amount, cost in pieces.tolist():
        by_row[int(row)].append((int(cluster), int(amount), cost))
    weights = {row: sum(amount for _, amount, _ in parts) for row, parts in by_row.items()}
    graph: Graph = defaultdict(dict)
    filled: dict[int, int] = defaultdict(int)
    for row in sorted(by_row, key=lambda row: -weights[row]):
        amounts = shares = 0
        for cluster, amount, cost in by_row[row]:
            amounts += amount
            left = round(amounts / weights[row] * WHOLE) - shares
            shares += left
            while left:
                slot, share = (cluster, filled[cluster] // WHOLE), min(left, WHOLE - filled[cluster] % WHOLE)
                graph[row][slot] = graph[slot][row] = [share, cost * weights[row]]
                filled[cluster] += share
                left -= share
    return graph


def _cycle_or_path(graph: Graph, start: Node) -> list[Node]:
    """A path can end only in slots that are not full, since every other node has two edges or is done."""
    walk = _walk(graph, start)
    if walk[-1] not in walk[:-1]:
        walk = _walk(graph, walk[-1])
    first = walk.index(walk[-1])
    return walk if first == len(walk) - 1 else walk[first:]


def _walk(graph: Graph, start: Node) -> list[Node]:
    """Up to a dead end, or to a node that it has already passed."""
    walk, seen = [start], set()
    while walk[-1] not in seen:
        seen.add(walk[-1])
        onward = next((node for node in graph[walk[-1]] if [node] != walk[-2:-1]), None)
        if onward is None:
            break
        walk.append(onward)
    return walk


def _shift(graph: Graph, walk: list[Node]) -> None:
    """Raise every other edge and lower the rest, until one is gone."""
    ends = list(pairwise(walk))
    lowered, raised = ends[::2], ends[1::2]
    if sum(graph[a][b][1] for a, b in raised) > sum(graph[a][b][1] for a, b in lowered):
        lowered, raised = raised, lowered
    share = min(graph[a][b][0] for a, b in lowered)
    for a, b in raised:
        graph[a][b][0] += share
    for a, b in lowered:
        graph[a][b][0] -= share
        if not graph[a][b][0]:
            del graph[a][b], graph[b][a]
