"""Steps over the labels: renumbering them, and listing the rows of each cluster."""

from libc.stdint cimport int32_t

from ...core.dispatcher cimport Method, Step, Task, bind

import numpy as np


cdef enum:
    MOST_CHUNKS = 256
    ROWS_A_COUNT = 64  # at the least, since the counts of the chunks are added up on one thread
    SPARE_COUNTS = 16  # a cache line, which parts the threads


cdef class Renumber(Step):
    cdef int32_t[::1] labels
    cdef const int32_t[::1] numbers

    def __init__(self, labels, numbers):
        self.labels, self.numbers = labels, numbers

    cdef int run(self, Task* task) except -1 nogil:
        cdef int32_t* labels = &self.labels[0]
        cdef const int32_t* numbers = &self.numbers[0]
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            labels[i] = numbers[labels[i]]
        return 0


cdef class Members:
    """The rows of positive weight, cluster by cluster: a counting sort, in two steps over chunks of rows."""

    def __init__(self, const double[::1] weights, const int32_t[::1] labels, Py_ssize_t k):
        self.weights, self.labels, self.k = weights, labels, k
        self.chunks = min(labels.shape[0] // (ROWS_A_COUNT * (k + SPARE_COUNTS)) + 1, MOST_CHUNKS)
        self.places = np.zeros((self.chunks, k + SPARE_COUNTS), np.int32)

    def count(self):
        return bind(self, <Method>Members.visit)

    def sizes(self):
        """After `count`, and before `place`."""
        return np.asarray(self.places)[:, :self.k].sum(axis=0, dtype=np.int64)

    def place(self):
        cdef Py_ssize_t c, chunk, size, total = 0
        self.order, self.starts = np.empty(self.labels.shape[0], np.int32), np.empty(self.k + 1, np.int64)
        for c in range(self.k):
            self.starts[c] = total
            for chunk in range(self.chunks):
                size, self.places[chunk, c] = self.places[chunk, c], total
                total += size
            self.largest = max(self.largest, total - self.starts[c])
        self.starts[self.k], self.placing = total, True
        return bind(self, <Method>Members.visit)

    cdef int visit(self, Task* task) except -1 nogil:
        cdef const int32_t* labels = &self.labels[0]
        cdef const double* weights = NULL if self.weights is None else &self.weights[0]
        cdef int32_t* order = &self.order[0] if self.placing else NULL
        cdef int32_t* places
        cdef int32_t place
        cdef Py_ssize_t chunk, i, n = self.labels.shape[0]
        for chunk in range(task.start, task.stop):
            places = &self.places[chunk, 0]
            for i in range(chunk * n // self.chunks, (chunk + 1) * n // self.chunks):
                if weights == NULL or weights[i] > 0:
                    place = places[labels[i]]
                    places[labels[i]] = place + 1
                    if order != NULL:
                        order[place] = i
        return 0

    cdef double weight(self, Py_ssize_t c) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t place
        if self.weights is None:
            return self.starts[c + 1] - self.starts[c]
        for place in range(self.starts[c], self.starts[c + 1]):
            total += self.weights[self.order[place]]
        return total
