"""Prim's algorithm, which asks for each distance once and has next to no overhead."""

cimport cython
from libc.stdint cimport int64_t

from .forest cimport edge_precedes
from .source cimport Block, Source

import numpy as np


@cython.final
cdef class Prim:
    """Grows a tree from the last row. Distances come from `square` if there is one, else from `source`.

    Edge r joins outside[r] to inside[r]. The first `left` are the best so far of the rows not yet reached.
    """

    cdef Source source
    cdef const double[:, ::1] square
    cdef int64_t[::1] outside, inside
    cdef double[::1] lengths, line, scratch
    cdef int64_t newest
    cdef readonly Py_ssize_t left

    def __init__(self, Source source, const double[:, ::1] square):
        self.source, self.square = source, square
        self.newest = self.left = source.n - 1
        self.outside, self.inside = np.arange(self.left, dtype=np.int64), np.zeros(self.left, np.int64)
        self.lengths = np.full(self.left, np.inf)
        if square is None:
            self.line, self.scratch = np.empty(self.left), source.new_scratch()

    def tree(self):
        """The edges, lower row first, and their lengths."""
        cdef int64_t[:, ::1] edges = np.empty((self.lengths.shape[0], 2), np.int64)
        cdef Py_ssize_t r
        for r in range(edges.shape[0]):
            edges[r, 0] = min(self.inside[r], self.outside[r])
            edges[r, 1] = max(self.inside[r], self.outside[r])
        return edges.base, self.lengths.base

    def grow(self, Py_ssize_t steps):
        cdef Py_ssize_t _
        with nogil:
            for _ in range(min(steps, self.left)):
                self.add_row()

    cdef int add_row(self) except -1 nogil:
        cdef int64_t* outside = &self.outside[0]
        cdef int64_t* inside = &self.inside[0]
        cdef double* lengths = &self.lengths[0]
        cdef int64_t newest = self.newest
        cdef Py_ssize_t r, best = 0, last = self.left - 1
        cdef const double* line = NULL
        cdef double length, shortest = lengths[0]
        cdef bint closer
        cdef Block block
        if self.square is None:
            block = Block(&newest, 1, outside, self.left, &self.line[0], self.left, &self.scratch[0], False)
            self.source.fill(&block)
        else:
            line = &self.square[newest, 0]
        for r in range(last + 1):
            length = line[outside[r]] if line else self.line[r]
            closer = (length < lengths[r]) | ((length == lengths[r]) & (newest < inside[r]))
            inside[r] += closer * (newest - inside[r])
            lengths[r] = length = min(length, lengths[r])
            if length <= shortest and (
                length < shortest or edge_precedes(outside[r], inside[r], outside[best], inside[best])
            ):
                best, shortest = r, length
        self.newest, self.left = outside[best], last
        outside[best], outside[last] = outside[last], outside[best]
        inside[best], inside[last] = inside[last], inside[best]
        lengths[best], lengths[last] = lengths[last], lengths[best]
        return 0
