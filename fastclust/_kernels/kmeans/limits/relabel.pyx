"""Steps over the rows, that compare their labels with proposed ones, and take those."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t

from ...core.dispatcher cimport Method, Task, bind
from ...distances.centers cimport Centers, open_row, rdist
from ...rows.row_reader cimport RowReader, Table, prefetch_row


cdef enum:
    BATCH = 32  # rows that are fetched together


@cython.final
cdef class Relabeling:
    cdef int32_t[::1] labels
    cdef const int32_t[::1] proposed
    cdef RowReader reader
    cdef Centers centers
    cdef const double[::1] weights, held
    cdef bint root

    def __init__(self, labels, proposed):
        self.labels, self.proposed = labels, proposed

    def saving(self, RowReader reader, Centers centers, weights, bint root):
        """The results are the costs of the rows whose label would change: the proposed, and the present."""
        self.reader, self.centers, self.weights, self.root = reader, centers, weights, root
        return bind(self, <Method>Relabeling.add_costs, 8 * centers.d, 2)

    def take(self, held):
        """A row keeps its label if its entry in any `held` is above 0. The result is how many changed."""
        self.held = held
        return bind(self, <Method>Relabeling.copy_labels, 0, 1)

    cdef int add_costs(self, Task* task) except -1 nogil:
        cdef Py_ssize_t[BATCH] rows
        cdef Py_ssize_t r, count, i = task.start
        cdef const double* values
        cdef double new = 0, old = 0
        while i < task.stop:
            count = 0
            while i < task.stop and count < BATCH:
                rows[count] = i
                count += self.labels[i] != self.proposed[i]
                i += 1
            for r in range(count):
                prefetch_row(&self.reader.table, rows[r])
            for r in range(count):
                values = open_row(&self.reader.table, rows[r], <double*>task.scratch)
                new += self.cost(rows[r], values, self.proposed[rows[r]])
                old += self.cost(rows[r], values, self.labels[rows[r]])
        task.result[0], task.result[1] = new, old
        return 0

    cdef inline double cost(self, Py_ssize_t i, const double* values, Py_ssize_t c) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef double apart = rdist(self.centers, c, table, i, values)
        return (sqrt(apart) if self.root else apart) * (1 if self.weights is None else self.weights[i])

    cdef int copy_labels(self, Task* task) except -1 nogil:
        cdef int32_t* labels = &self.labels[0]
        cdef const int32_t* proposed = &self.proposed[0]
        cdef const double* held = NULL if self.held is None else &self.held[0]
        cdef Py_ssize_t i, changed = 0
        for i in range(task.start, task.stop):
            if held == NULL or held[i] == 0:
                changed += labels[i] != proposed[i]
                labels[i] = proposed[i]
        task.result[0] = changed
        return 0
