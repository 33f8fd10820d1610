from libc.stdint cimport int32_t

from .centers cimport Centers, Effort
from .packing cimport LEAF, Leaves


cdef enum:
    MOVES = 256


# The workspace of one task, which labels leaves from lists of candidate centres.
cdef class LeafScan:
    cdef Leaves leaves
    cdef Centers centers
    cdef int32_t* labels
    cdef int32_t* placed       # the labels again, in the order of the leaves
    cdef float slack           # the share of a score that rounding may change
    cdef float error           # twice what packing may change a distance, in steps
    cdef Py_ssize_t size       # of the leaf
    cdef const float* steps    # of the leaf's rows
    cdef float* columns        # the leaf unpacked, and then the rows' squared lengths
    cdef float* offsets        # the candidates, from the leaf's origin
    cdef float* scores         # for each candidate, its gap from each row
    cdef float[LEAF] winners   # each row's best candidate
    cdef float[LEAF] reaches   # a candidate that seems farther from the row than this is not its nearest
    cdef unsigned[LEAF] doubts  # for each vector of rows, those with two candidates in reach
    cdef int32_t[MOVES] moves  # places whose new labels wait for `flush`
    cdef Py_ssize_t waiting
    cdef int32_t* rivals
    cdef double* scratch
    cdef double* gaps
    cdef Effort effort
    cdef object room

    cdef void score(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil
    cdef void scan(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil
    cdef void find_margins(self, const int32_t* candidates, Py_ssize_t count, float* margins) noexcept nogil
    cdef void flush(self) noexcept nogil
    cdef void fill(self, Py_ssize_t start, Py_ssize_t stop, int32_t label) noexcept nogil
