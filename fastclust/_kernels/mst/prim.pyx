"""Prim's algorithm, which asks for each distance once and has next to no overhead."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..core.simd cimport (
    LANES64, f64v, first_bit, load64, lowest64, max64, min64, not_above64, pick64, splat64, store64,
)
from ..core.tile cimport PANEL64
from ..distances.source cimport Block, Source

import numpy as np


cdef class Prim:
    """Grows a tree from the last of `n` rows. Subclasses give the distances.

    The rows that are not yet reached fill the first `left` places.
    """

    cdef int64_t[::1] rows
    # For each place: the length of its best edge into the tree, the rows inside and outside that it joins,
    # and its distance from the newest row. Past the last place all but the row inside are infinite.
    cdef double[:, ::1] state
    cdef int64_t[:, ::1] pairs
    cdef double[::1] found
    cdef int64_t newest
    cdef readonly Py_ssize_t left
    cdef readonly object edges, lengths  # of the tree, lower row first

    def __init__(self, Py_ssize_t n):
        cdef Py_ssize_t r
        self.newest = self.left = n - 1
        self.rows, self.state = np.empty(n, np.int64), np.empty((4, n + 2 * PANEL64))
        self.state[:, :] = INFINITY
        for r in range(n):
            self.rows[r], self.state[2, r] = r, r if r < n - 1 else INFINITY
        self.pairs = self.edges = np.empty((n - 1, 2), np.int64)
        self.found = self.lengths = np.empty(n - 1)

    def grow(self, Py_ssize_t steps):
        cdef double* line = &self.state[3, 0]
        cdef Py_ssize_t _
        with nogil:
            for _ in range(min(steps, self.left)):
                self.measure(line)
                store64(line + self.left, splat64(INFINITY))
                self.vacate(add_row(self))

    cdef int measure(self, double* line) except -1 nogil:
        """Write the distance of each place from the newest row. A panel more may be overwritten."""

    cdef void vacate(self, Py_ssize_t place) noexcept nogil:
        """The row that was last, at place `left`, has moved to this one."""


cdef Py_ssize_t add_row(Prim tree) noexcept nogil:
    # Returns the place that it had.
    cdef double* lengths = &tree.state[0, 0]
    cdef double* inside = &tree.state[1, 0]
    cdef double* outside = &tree.state[2, 0]
    cdef const double* line = &tree.state[3, 0]
    cdef Py_ssize_t v, r, last = tree.left - 1
    cdef f64v new, old, end, newest = splat64(tree.newest), shortest = splat64(INFINITY)
    for v in range(last // LANES64 + 1):
        r = v * LANES64
        new, old, end = load64(line + r), load64(lengths + r), load64(inside + r)
        store64(inside + r, pick64(new, old, newest, pick64(old, new, end, min64(end, newest))))
        store64(lengths + r, min64(new, old))
        shortest = min64(shortest, min64(new, old))
    r = first_edge(tree, splat64(lowest64(shortest)))
    tree.newest, tree.left, tree.found[last] = tree.rows[r], last, lengths[r]
    tree.pairs[last, 0] = <int64_t>min(outside[r], inside[r])
    tree.pairs[last, 1] = <int64_t>max(outside[r], inside[r])
    tree.rows[r] = tree.rows[last]
    outside[r], inside[r], lengths[r] = outside[last], inside[last], lengths[last]
    outside[last] = lengths[last] = INFINITY
    return r


cdef inline Py_ssize_t first_edge(Prim tree, f64v shortest) noexcept nogil:
    # The place of the edge of this length with the lowest lower row, and then the lowest higher one.
    cdef const double* lengths = &tree.state[0, 0]
    cdef f64v inside, outside, ranks, first = splat64(INFINITY), starts = splat64(0)
    cdef double[LANES64] lanes
    cdef Py_ssize_t v, r
    for v in range((tree.left - 1) // LANES64 + 1):
        r = v * LANES64
        if not_above64(load64(lengths + r), shortest):
            inside, outside = load64(&tree.state[1, r]), load64(&tree.state[2, r])
            ranks = min64(inside, outside) * splat64(tree.rows.shape[0]) + max64(inside, outside)
            ranks = pick64(shortest, load64(lengths + r), splat64(INFINITY), ranks)
            starts, first = pick64(ranks, first, splat64(r), starts), min64(first, ranks)
    store64(lanes, starts)
    v = first_bit(not_above64(first, splat64(lowest64(first))))
    return <Py_ssize_t>lanes[v] + v


@cython.final
cdef class SourcePrim(Prim):
    cdef Source source
    cdef double[::1] scratch

    def __init__(self, Source source):
        Prim.__init__(self, source.n)
        self.source, self.scratch = source, source.new_scratch()

    cdef int measure(self, double* line) except -1 nogil:
        cdef Block block = Block(
            &self.newest, 1, &self.rows[0], self.left, line, self.left, &self.scratch[0], False
        )
        return self.source.fill(&block)
