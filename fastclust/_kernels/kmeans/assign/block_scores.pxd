from libc.stdint cimport int32_t, int64_t

from ...core.simd cimport f32v, load32, min32, splat32
from ...distances.centers cimport Centers
from ...filters.row_blocks cimport LEAF, RowBlocks


# Scores a leaf's rows against candidate centres. A score is never above the true gap, in the leaves' scale.
cdef class LeafScorer:
    cdef RowBlocks leaves
    cdef Centers centers
    cdef Py_ssize_t size      # of the last leaf
    cdef float* scores        # LEAF for each candidate; those past the last vector of rows mean nothing
    # Two limits on a true gap: its score times a growth, plus an error for its row. The first holds for any
    # centre. The second is closer where all candidates lie near the origin.
    cdef float[2] growths
    cdef float* errors
    cdef float slack          # for float32
    cdef int32_t loss         # for packing
    # A centre is made an offset from an origin when it first meets it, in the form that its metric needs.
    cdef Py_ssize_t origin, visit, unmet
    cdef int64_t* met         # the visit to an origin in which each centre last did
    cdef float longest        # the largest step in this visit
    cdef int32_t* codes
    cdef float* steps
    cdef float* terms         # its own part in each score
    cdef Py_ssize_t stride    # floats in an offset
    cdef float* offsets       # room for the offsets of all centres, or for the columns of some rows,
    cdef double* packing      # for packing a leaf,
    cdef double* scratch      # for a row,
    cdef double* gaps         # for a gap from each centre,
    cdef int32_t* listed      # and for a list of centres
    cdef object room

    cdef void score(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil


cdef inline f32v most_behind(LeafScorer scorer, Py_ssize_t r, f32v scores) noexcept nogil:
    # The most that the true gaps may be, for the vector of rows from r.
    return min32(
        (scores + load32(scorer.errors + r)) * splat32(scorer.growths[0]),
        (scores + load32(scorer.errors + LEAF + r)) * splat32(scorer.growths[1]),
    )
