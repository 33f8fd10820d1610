"""Prim's algorithm, which asks for each distance once and has next to no overhead."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .forest cimport edge_precedes
from .leaves cimport leaf_sums
from .simd cimport LANES64, f64v, first_bit, load64, lowest64, min64, not_above64, pick64, splat64, store64
from .source cimport Block, Source
from .tile cimport ABSOLUTES, LARGEST, PANEL64, SQUARES, Norm

import numpy as np


cdef class Prim:
    """Grows a tree from the last of `n` rows. Subclasses give the distances.

    The rows that are not yet reached fill the first `left` places.
    """

    cdef int64_t[::1] outside
    # For each place: the length of its best edge into the tree, the row at the other end, and its distance
    # from the newest row. Lengths and distances past the last place are infinite.
    cdef double[:, ::1] state
    cdef int64_t[:, ::1] pairs
    cdef double[::1] found
    cdef int64_t newest
    cdef readonly Py_ssize_t left
    cdef readonly object edges, lengths  # of the tree, lower row first

    def __init__(self, Py_ssize_t n):
        self.newest = self.left = n - 1
        self.outside, self.state = np.arange(n, dtype=np.int64), np.empty((3, n + 2 * PANEL64))
        self.state[:, :] = INFINITY
        self.pairs = self.edges = np.empty((n - 1, 2), np.int64)
        self.found = self.lengths = np.empty(n - 1)

    def grow(self, Py_ssize_t steps):
        cdef double* line = &self.state[2, 0]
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
    cdef const double* line = &tree.state[2, 0]
    cdef int64_t* outside = &tree.outside[0]
    cdef Py_ssize_t v, r, best = -1, last = tree.left - 1
    cdef f64v new, old, end, newest = splat64(tree.newest), shortest = splat64(INFINITY)
    cdef unsigned hits
    for v in range(last // LANES64 + 1):
        r = v * LANES64
        new, old, end = load64(line + r), load64(lengths + r), load64(inside + r)
        store64(inside + r, pick64(new, old, newest, pick64(old, new, end, min64(end, newest))))
        store64(lengths + r, min64(new, old))
        shortest = min64(shortest, min64(new, old))
    shortest = splat64(lowest64(shortest))
    for v in range(last // LANES64 + 1):
        hits = not_above64(load64(lengths + v * LANES64), shortest)
        while hits:
            r = v * LANES64 + first_bit(hits)
            hits &= hits - 1
            if r <= last and (
                best < 0 or edge_precedes(outside[r], <int64_t>inside[r], outside[best], <int64_t>inside[best])
            ):
                best = r
    tree.newest, tree.left, tree.found[last] = outside[best], last, lengths[best]
    tree.pairs[last, 0] = min(outside[best], <int64_t>inside[best])
    tree.pairs[last, 1] = max(outside[best], <int64_t>inside[best])
    outside[best], inside[best], lengths[best] = outside[last], inside[last], lengths[last]
    lengths[last] = INFINITY
    return best


@cython.final
cdef class SourcePrim(Prim):
    cdef Source source
    cdef double[::1] scratch

    def __init__(self, Source source):
        Prim.__init__(self, source.n)
        self.source, self.scratch = source, source.new_scratch()

    cdef int measure(self, double* line) except -1 nogil:
        cdef Block block = Block(
            &self.newest, 1, &self.outside[0], self.left, line, self.left, &self.scratch[0], False
        )
        return self.source.fill(&block)


@cython.final
cdef class NormPrim(Prim):
    """Its lengths are sums of the norm. It keeps the rows at their places, column after column."""

    cdef const double[:, ::1] points
    cdef double[:, ::1] columns
    cdef Norm norm

    def __init__(self, const double[:, ::1] points, int norm):
        cdef Py_ssize_t r, j, n = points.shape[0]
        Prim.__init__(self, n)
        self.points, self.norm = points, <Norm>norm
        self.columns = np.zeros((points.shape[1], (n + PANEL64) // 16 * 16 + 24))  # no stride that would alias
        for r in range(n):
            for j in range(points.shape[1]):
                self.columns[j, r] = points[r, j]

    cdef int measure(self, double* line) except -1 nogil:
        if self.norm == SQUARES:
            write_sums(SQUARES, self, line)
        elif self.norm == ABSOLUTES:
            write_sums(ABSOLUTES, self, line)
        else:
            write_sums(LARGEST, self, line)
        return 0

    cdef void vacate(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.columns.shape[0]):
            self.columns[j, place] = self.columns[j, self.left]


cdef inline void write_sums(Norm norm, NormPrim tree, double* line) noexcept nogil:
    cdef const double* columns = &tree.columns[0, 0]
    cdef const double* point = &tree.points[tree.newest, 0]
    cdef Py_ssize_t panel, d = tree.columns.shape[0], stride = tree.columns.shape[1]
    for panel in range((tree.left + PANEL64 - 1) // PANEL64):
        leaf_sums(norm, columns + panel * PANEL64, stride, point, d, <f64v*>(line + panel * PANEL64))
