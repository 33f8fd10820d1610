"""Passes over all pairs of some items, a block at a time, that compute each distance once."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..core.transpose cimport complete_square, transpose
from .source cimport Block, Source, condensed_start

import numpy as np


cdef class Sweep:
    def __init__(self, Source source, const int64_t[::1] items):
        self.source, self.items, self.n, self.spare_buffers = source, items, items.shape[0], []

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        with gil:
            raise NotImplementedError

    def visit(self, Py_ssize_t top, Py_ssize_t left, Py_ssize_t size):
        """Take the blocks of this square of positions that are on or above the diagonal, row by row."""
        cdef Py_ssize_t side = min(self.source.side, self.n), first_left = left
        cdef Py_ssize_t bottom = min(top + size, self.n), right = min(left + size, self.n)
        buffers = (
            self.spare_buffers.pop() if self.spare_buffers
            else (np.empty(1 if self.in_place else side * side), self.source.new_scratch())
        )
        cdef double[::1] tile = buffers[0], scratch = buffers[1]
        cdef Block block
        with nogil:
            while top < bottom:
                left = max(first_left, top)
                while left < right:
                    block = Block(
                        &self.items[top], min(side, bottom - top), &self.items[left], min(side, right - left),
                        &tile[0], side, &scratch[0], top == left,
                    )
                    self.take(&block, top, left)
                    left += side
                top += side
        self.spare_buffers.append(buffers)


cdef class CondensedWriter(Sweep):
    cdef double[::1] out

    def __init__(self, source, items, double[::1] out):
        Sweep.__init__(self, source, items)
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

    def __init__(self, source, items, double[:, ::1] out):
        Sweep.__init__(self, source, items)
        self.out, self.in_place = out, True

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        block.out, block.stride = &self.out[top, left], self.n
        self.source.fill(block)
        if block.upper:
            complete_square(block.out, block.n_rows, block.stride, INFINITY)
        else:
            transpose(block.out, &self.out[left, top], self.n, block.n_rows, block.n_others)
        return 0
