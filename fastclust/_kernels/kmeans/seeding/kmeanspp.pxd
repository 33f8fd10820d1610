from libc.stdint cimport int32_t, int64_t, uint64_t

from ...distances.centers cimport Centers
from ...rows.row_reader cimport RowReader, Table


cdef enum:
    WORD = 64  # rows in a word of marks, and the most candidates in a pool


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
    cdef bint root               # whether a row costs the root of its gap
    cdef double[::1] gaps        # from each row to the nearest centre so far
    cdef double[::1] word_costs
    cdef uint64_t[:, ::1] marks  # for each candidate, a bit for each row
    cdef bint marked
    cdef Centers pool
    cdef Candidate[WORD] candidates
    cdef int32_t[WORD] trials
    cdef Py_ssize_t size, used, trial_count
    cdef int32_t winner          # the candidate that `gaps` has yet to learn of, or -1
    cdef bint uncovered          # whether there is no centre yet, so that rows cost their weight

    cdef Py_ssize_t row_at(self, double depth) noexcept nogil
    cdef Py_ssize_t list_marked(
        self, Py_ssize_t candidate, Py_ssize_t start, Py_ssize_t stop, int32_t* rows
    ) noexcept nogil
    cdef double visit(self, Py_ssize_t candidate, bint adopt, Visits visits, double* scratch) noexcept nogil
