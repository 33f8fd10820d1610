from libc.stdint cimport int32_t

from .centers cimport Centers
from .packing cimport LEAF, Leaves
from .simd cimport f32v, load32, splat32


# Scores a leaf's rows against candidate centres. A score is never above the true gap, in the leaves' scale.
cdef class LeafScorer:
    cdef Leaves leaves
    cdef Centers centers
    cdef Py_ssize_t size      # of the last leaf
    cdef float* scores        # LEAF for each candidate; those past the last vector of rows mean nothing
    cdef float growth         # a true gap is at most its score times this,
    cdef float[LEAF] errors   # plus this for its row
    cdef float slack
    cdef float* offsets       # the candidates, from the leaf's origin
    cdef float* columns       # the leaf unpacked, for absolute differences
    cdef double* scratch      # room for a row,
    cdef double* gaps         # for a gap from each centre,
    cdef int32_t* listed      # and for a list of centres
    cdef object room

    cdef void score(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil


cdef inline f32v most_behind(LeafScorer scorer, Py_ssize_t r, f32v scores) noexcept nogil:
    # The most that the true gaps may be, for the vector of rows from r.
    return (scores + load32(scorer.errors + r)) * splat32(scorer.growth)
