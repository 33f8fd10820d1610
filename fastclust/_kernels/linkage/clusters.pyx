"""The clusters of an agglomeration, as a source of the costs of merging them."""

from ..core.dispatcher cimport Step, Task
from ..distances.source cimport Block
from ..rows.pages cimport touch

import numpy as np


cdef class Clusters(Source):
    """Subclasses know them by their means or by their members. `moments` has a row of `Moments` for each."""

    def __init__(self, Method method, double[:, ::1] moments, double pair_ns, Py_ssize_t scratch_size):
        Source.__init__(self, moments.shape[0], pair_ns, scratch_size)
        self.method, self.moments, self.moments_of = method, moments.base, <Moments*>&moments[0, 0]
        self.merges_in_parallel = True

    @property
    def reducible(self):
        return is_reducible(self.method)

    def expect_merges(self, Py_ssize_t count, pool):
        """So many are about to be made side by side."""

    cdef int costs_from(
        self, int64_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) except -1 nogil:
        # To a few others. They go down the side of the block, which a source need not pack.
        cdef Block block = Block(others, count, &i, 1, out, 1, scratch, False)
        return self.fill(&block)

    cdef void absorb(self, const Merge* merge, double* scratch) noexcept nogil:
        pass


cdef class RowMoments(Step):
    cdef Method method
    cdef const double[:] weights
    cdef Moments* moments_of

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.moments_of[i] = new_moments(self.method, 1 if self.weights is None else self.weights[i], 0)
        return 0


def row_moments(Method method, Py_ssize_t n, weights, pool):
    """The moments of `n` single rows, of these weights or else of 1."""
    cdef double[:, ::1] moments = np.empty((n, 3))
    cdef RowMoments step = RowMoments()
    step.method, step.weights, step.moments_of = method, weights, <Moments*>&moments[0, 0]
    touch((moments.base,), pool)
    pool.over(step, n, 8)
    return moments.base
