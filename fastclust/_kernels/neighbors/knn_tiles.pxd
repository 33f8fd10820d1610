from libc.stdint cimport int32_t

from .knn_lists cimport Candidates
from ..linkage.means.centroids cimport DenseMeans


cdef class Screen:
    cdef DenseMeans means
    cdef Candidates candidates
    cdef const double[::1] center
    cdef float[:, ::1] rounded  # the means less `center`, times `scale`
    cdef float[::1] bias        # half of a rounded mean's squared length and its spread, less its slack
    cdef double scale
    cdef const int32_t[::1] groups
    cdef double[:, ::1] floors
    cdef readonly double pair_ns

    cdef void round_mean(self, Py_ssize_t i) noexcept nogil
