from libc.stdint cimport int32_t, int64_t

from ...core.dispatcher cimport Task
from ...distances.centers cimport Centers
from ...rows.row_reader cimport RowReader, Table


cdef enum:
    BATCH = 64        # the most candidates that are drawn at once
    MOST_LISTED = 32  # more than the trials of a round, and the last winner


cdef struct Candidate:
    int64_t row
    double cost   # of its row, now
    double floor  # it is accepted while the cost stays above this


# Places `first` to `last` in a list of rows. Those up to `known` will be read next.
cdef struct Visits:
    const int32_t* rows
    Py_ssize_t first, last, known


cdef class Seeder:
    cdef RowReader reader
    cdef const Table* table
    cdef const double[::1] weights
    cdef bint root                # whether a row costs the root of its rdist
    cdef bint has_center          # until then, a row costs its weight
    cdef double[::1] rdists       # from each row to the nearest centre so far
    cdef double[::1] group_costs
    cdef readonly Centers batch   # the candidates' values
    cdef Candidate[BATCH] candidates
    cdef Py_ssize_t size, used    # of the batch
    # The candidates of this round: at 0 the last winner if `rdists` has yet to learn of it, else -1, and then
    # the trials.
    cdef int32_t[MOST_LISTED] listed
    cdef readonly Py_ssize_t trials

    cdef int sum_groups(self, Task* task) except -1 nogil
    cdef Py_ssize_t row_at(self, double depth) noexcept nogil
    cdef double visit(self, Py_ssize_t place, Visits visits, double* scratch) noexcept nogil
