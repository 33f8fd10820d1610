"""Prim's algorithm, which asks for each distance once and has next to no overhead."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..core.dispatcher cimport Step, Task
from ..distances.source cimport Block, Source

import numpy as np


@cython.final
cdef class Prim(Step):
    """Grows a tree from the last row. The items are its edges, and must be taken in order on one thread."""

    cdef Source source
    cdef const double[::1] cores
    # The rows not yet reached fill the first places, each with its best edge into the tree.
    cdef int64_t[::1] outside, inside
    cdef double[::1] lengths, line

    def __init__(self, Source source, cores):
        self.source, self.cores, self.scratch_bytes = source, cores, 8 * source.scratch_size
        self.outside, self.inside = np.arange(source.n, dtype=np.int64), np.zeros(source.n, np.int64)
        self.lengths, self.line = np.full((2, source.n), np.inf)

    def tree(self):
        """The edges, lower row first, and their lengths."""
        ends = self.outside.base[:-1], self.inside.base[:-1]
        return np.column_stack([np.minimum(*ends), np.maximum(*ends)]), self.lengths.base[:-1]

    cdef int run(self, Task* task) except -1 nogil:
        cdef int64_t* outside = &self.outside[0]
        cdef int64_t* inside = &self.inside[0]
        cdef double* lengths = &self.lengths[0]
        cdef double* line = &self.line[0]
        cdef Py_ssize_t edge, left, r, best
        cdef double shortest
        cdef Block block
        for edge in range(task.start, task.stop):
            left, best, shortest = self.source.n - 1 - edge, 0, INFINITY
            block = Block(outside + left, 1, outside, left, line, left, <double*>task.scratch, False)
            self.source.fill(&block)
            for r in range(left):
                if self.cores is not None:
                    line[r] = max(line[r], self.cores[outside[r]], self.cores[outside[left]])
                if line[r] < lengths[r] or (line[r] == lengths[r] and outside[left] < inside[r]):
                    lengths[r], inside[r] = line[r], outside[left]
                if lengths[r] < shortest or (lengths[r] == shortest and self.ends(r) < self.ends(best)):
                    best, shortest = r, lengths[r]
            r = left - 1
            outside[r], inside[r], lengths[r], outside[best], inside[best], lengths[best] = (
                outside[best], inside[best], lengths[best], outside[r], inside[r], lengths[r]
            )
        return 0

    cdef inline int64_t ends(self, Py_ssize_t r) noexcept nogil:
        return min(self.outside[r], self.inside[r]) << 32 | max(self.outside[r], self.inside[r])
