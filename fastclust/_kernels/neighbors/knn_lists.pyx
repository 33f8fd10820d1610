"""Short lists of near neighbours, which outlast many merges and so spare most searches."""

cimport cython
from libc.math cimport NAN

from ..core.dispatcher cimport Step, Task

import numpy as np


cdef class NeighborLists:
    """A list for each entry of `rank`, or for those from `start` to `stop`: see knn_lists.pxd.

    A list means nothing until a search has cleared it.
    """

    def __init__(self, const int32_t[::1] rank, Py_ssize_t width, Py_ssize_t start=0, stop=None):
        cdef Py_ssize_t count = (rank.shape[0] if stop is None else stop) - start
        cdef double[:, ::1] keys = np.empty((count, width))
        cdef int32_t[:, ::1] items = np.empty((count, width), np.int32)
        cdef double[::1] radius = np.empty(count)
        self.keys, self.items, self.radius, self.rank = keys.base, items.base, radius.base, rank.base
        cdef Py_ssize_t left = start * width
        self.lists = Lists(width, &keys[0, 0] - left, &items[0, 0] - left, &radius[0] - start, &rank[0], NULL)

    def set_cores(self, const double[::1] cores):
        self.cores, self.lists.cores = cores.base, &cores[0]


@cython.final
cdef class CoreDistances(Step):
    """For each exact list, the key at which its `own` and its items' `weights` are `enough`, or NaN."""

    cdef const double[:, ::1] keys
    cdef const int32_t[:, ::1] items
    cdef const double[::1] weights, own
    cdef double[::1] out
    cdef double enough

    def __init__(self, keys, items, weights, own, double enough, out):
        self.keys, self.items, self.weights, self.own = keys, items, weights, own
        self.enough, self.out = enough, out

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i, at
        cdef double lacking
        for i in range(task.start, task.stop):
            lacking, at = self.enough - (1 if self.own is None else self.own[i]), 0
            while lacking > 0 and at < self.items.shape[1] and self.items[i, at] >= 0:
                lacking -= 1 if self.weights is None else self.weights[self.items[i, at]]
                at += 1
            self.out[i] = NAN if lacking > 0 else self.keys[i, at - 1] if at else 0
        return 0
