"""Passes over all pairs of some items, a block at a time, that compute each distance once."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..core.dispatcher cimport Step, Task
from ..core.transpose cimport complete_square, transpose
from .source cimport Block, Source, condensed_start

import numpy as np


cdef class Sweep(Step):
    """Cuts the items into bands of `side`. It is a step over blocks: pairs of bands, the earlier first."""

    def __init__(self, Source source, items=None):
        self.source, self.items = source, np.arange(source.n, dtype=np.int64) if items is None else items
        self.n = self.items.shape[0]
        self.side = min(source.side, self.n)
        self.bands = (self.n + self.side - 1) // self.side
        self.scratch_bytes = (self.side * self.side + source.scratch_size) * sizeof(double)

    def run_on(self, pool, report):
        blocks = self.bands * (self.bands + 1) // 2
        pool.over(self, blocks, self.side * self.side * self.source.pair_ns, report=report)
        report(blocks, blocks)

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        raise NotImplementedError

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t first = 0, skipped = 0, number
        for number in range(task.start, task.stop):
            while number - skipped >= self.bands - first:
                skipped, first = skipped + self.bands - first, first + 1
            self.visit(first, first + number - skipped, <double*>task.scratch)
        return 0

    cdef int visit(self, Py_ssize_t first, Py_ssize_t second, double* scratch) except -1 nogil:
        cdef Py_ssize_t side = self.side, top = first * side, left = second * side
        cdef Block block = Block(
            &self.items[top], min(side, self.n - top), &self.items[left], min(side, self.n - left),
            scratch, side, scratch + side * side, top == left,
        )
        return self.take(&block, top, left)


cdef class CondensedWriter(Sweep):
    cdef double[::1] out

    def __init__(self, source, double[::1] out):
        Sweep.__init__(self, source)
        self.out = out

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        cdef Py_ssize_t r, skip
        self.source.fill(block)
        for r in range(block.n_rows - block.upper):
            skip = r + 1 if block.upper else 0
            memcpy(
                &self.out[condensed_start(self.n, top + r) + left + skip],
                block.out + r * block.stride + skip, (block.n_others - skip) * sizeof(double),
            )
        return 0


cdef class SquareWriter(Sweep):
    """Writes the square matrix, with infinity on its diagonal."""

    cdef double[:, ::1] out

    def __init__(self, source, double[:, ::1] out):
        Sweep.__init__(self, source)
        self.out = out

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        block.out, block.stride = &self.out[top, left], self.n
        self.source.fill(block)
        if block.upper:
            complete_square(block.out, block.n_rows, block.stride, INFINITY)
        else:
            transpose(block.out, &self.out[left, top], self.n, block.n_rows, block.n_others)
        return 0
