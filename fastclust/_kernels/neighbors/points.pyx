"""The points behind a source of Euclidean distances, from which a filter can bound them."""

cimport cython

from ..core.dispatcher cimport Method, bind
from ..distances.source cimport SUM
from ..rows.pages cimport touch
from ..rows.row_reader cimport RowReader, read_row

import numpy as np


cdef class Points:
    def __init__(self, Py_ssize_t n, Py_ssize_t d, Shape shape=SUM, bint filtered=True):
        """Unless `filtered`, they can only be taken."""
        self.n, self.d, self.shape = n, d, shape
        self.versions = np.zeros(n, np.int32) if filtered else None

    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil:
        return Terms(0, 0.5)

    def take(self, chosen, pool):
        """The chosen points, rounded to float64."""
        self.chosen, self.zeros = np.asarray(chosen, np.int64), np.zeros(self.d)
        self.taken = taken = np.empty((len(chosen), self.d))
        touch((taken,), pool)
        pool.over(bind(self, <Method>Points.read_chosen), len(chosen), 5 + 3 * self.d)
        self.taken = None
        return taken

    cdef int read_chosen(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r
        for r in range(task.start, task.stop):
            self.read(self.chosen[r], &self.zeros[0], &self.taken[r, 0])
        return 0


@cython.final
cdef class RowPoints(Points):
    """The dense rows of one reader, and then of any second, read where they lie."""

    cdef RowReader first, last

    def __init__(self, tuple readers, Shape shape):
        self.first, self.last = readers[0], readers[len(readers) - 1]
        cdef Py_ssize_t n = self.first.table.n + (self.last.table.n if len(readers) > 1 else 0)
        Points.__init__(self, n, self.first.table.d, shape)

    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil:
        cdef Py_ssize_t j, further = i - self.first.table.n
        cdef const double* row = (
            read_row(&self.first.table, i, out) if further < 0 else read_row(&self.last.table, further, out)
        )
        for j in range(self.d):
            out[j] = row[j] - origin[j]
        return Terms(0, 0.5)
