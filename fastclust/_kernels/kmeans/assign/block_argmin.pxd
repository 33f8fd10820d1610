from libc.stdint cimport int32_t

from ...core.bitmask cimport SPARE_PLACES
from ...distances.centers cimport SearchStats
from ...filters.row_blocks cimport LEAF
from .block_scores cimport LeafScorer


cdef enum:
    MOVES = 256


# The workspace of one task, which labels leaves from lists of candidate centres.
cdef class LeafScan(LeafScorer):
    cdef int32_t* labels
    cdef int32_t* placed        # the labels again, in the order of the leaves
    cdef float* winners         # each row's best candidate
    cdef float* reaches         # the most that its gap may be, so that a higher score rules a candidate out
    cdef float* leads           # by how much it beats the next
    cdef unsigned[LEAF] doubts  # for each vector of rows, those with two candidates in reach
    cdef Py_ssize_t waiting     # `moves`: places whose new labels wait for `flush`
    cdef int32_t[MOVES + LEAF + SPARE_PLACES] moves
    cdef int32_t[::1] lists     # of candidates; `begin` puts all centres first
    cdef SearchStats stats

    cdef void begin(self) noexcept nogil
    cdef void scan(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil
    cdef void find_margins(self, const int32_t* candidates, Py_ssize_t count, float* margins) noexcept nogil
    cdef void flush(self) noexcept nogil
    cdef void fill(self, Py_ssize_t leaf, int32_t label) noexcept nogil
