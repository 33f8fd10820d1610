from libc.stdint cimport int32_t

from ..linkage.means.centroids cimport DenseMeans
from .knn_lists cimport NeighborLists


cdef class PairFilter:
    cdef DenseMeans means
    cdef NeighborLists candidates
    cdef const double[::1] center
    cdef float[:, ::1] rounded  # the means less `center`, times `scale`
    cdef float[::1] bias        # half of a rounded mean's squared length and its spread, less its slack
    cdef double scale
    cdef const int32_t[::1] groups
    cdef double[:, ::1] floors
    cdef readonly double pair_ns

    cdef void round_mean(self, Py_ssize_t i) noexcept nogil
