"""What a search finds out about each pair of clusters: a least cost, and the rows near their border.

A thread that wrote to another's table would take the cache line from it, so each has a copy while there are
enough. Minima and whole sums do not depend on which copy got a row.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, intptr_t

from ...core.atomics cimport compare_and_swap, load_shared
from ...core.dispatcher cimport Step, Task
from ...core.tile cimport PANEL32, round_up

import numpy as np


@cython.final
cdef class PairTables(Step):
    def __init__(self, Py_ssize_t k, Py_ssize_t copies):
        self.k, self.width, self.owners = k, round_up(k, PANEL32), np.zeros(copies, np.int64)
        self.bounds = np.full((copies, k, self.width), INFINITY, np.float32)
        self.borders = np.zeros((copies, k, self.width), np.int64)

    def collect(self, totals):
        """A step over the clusters, which moves the borders of all copies to `totals`."""
        self.totals, self.owners[:] = totals, 0
        return self

    def close(self):
        """Free the tables, and return the least of each bound."""
        least = np.minimum.reduce(self.bounds.base)
        self.bounds = self.borders = self.totals = None
        return least

    cdef Tables of_thread(self, const Task* task) noexcept nogil:
        cdef int64_t owner, thread = <intptr_t>task.scratch
        cdef Py_ssize_t copy = 0, copies = self.owners.shape[0]
        while copy < copies:
            owner = load_shared(&self.owners[copy]) or compare_and_swap(&self.owners[copy], 0, thread)
            if owner == 0 or owner == thread:
                break
            copy += 1
        copy = copy if copy < copies else task.index % copies
        return Tables(&self.bounds[copy, 0, 0], &self.borders[copy, 0, 0])

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t a, b, copy
        cdef int64_t* totals
        cdef int64_t* borders
        cdef Py_ssize_t k = self.k
        for a in range(task.start, task.stop):
            totals = &self.totals[a, 0]
            for copy in range(self.owners.shape[0]):
                borders = &self.borders[copy, a, 0]
                for b in range(k):
                    totals[b], borders[b] = (totals[b] if copy else 0) + borders[b], 0
        return 0
