"""The rows of each cluster as a list."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef class Members:
    """The rows of positive weight, cluster by cluster."""

    def __init__(self, const double[::1] weights, const int32_t[::1] labels, Py_ssize_t k):
        cdef Py_ssize_t i, c
        self.weights = weights
        self.order, self.starts = np.empty(labels.shape[0], np.int32), np.zeros(k + 2, np.int64)
        cdef int64_t* starts = &self.starts[0]
        cdef int32_t* order = &self.order[0]
        cdef bint weighted = weights is not None
        with nogil:
            for i in range(labels.shape[0]):
                starts[labels[i] + 2] += not weighted or weights[i] > 0
            for c in range(k):
                starts[c + 2] += starts[c + 1]
            for i in range(labels.shape[0]):
                if not weighted or weights[i] > 0:
                    c = labels[i] + 1
                    order[starts[c]], starts[c] = i, starts[c] + 1

    def largest(self):
        return np.diff(self.starts).max()

    cdef double weight(self, Py_ssize_t c) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t place
        if self.weights is None:
            return self.starts[c + 1] - self.starts[c]
        for place in range(self.starts[c], self.starts[c + 1]):
            total += weight_of(self, self.order[place])
        return total
