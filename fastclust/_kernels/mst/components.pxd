from libc.stdint cimport int32_t, int64_t

from ..linkage.means.centroids cimport Means
from ..neighbors.knn_lists cimport NeighborLists


cdef class Forest:
    cdef readonly Py_ssize_t n, count
    cdef NeighborLists candidates
    cdef Means means
    # For each row: its component, and its nearest row outside with their distance, or -1 and a lower bound.
    cdef int32_t[::1] label, nearest
    cdef double[::1] reach
    # For each component: the shortest known edge out of it, by its length and its row. Below 0, it sits out.
    cdef double[::1] shortest
    cdef int32_t[::1] exit_row, size, parent
    cdef int64_t[:, ::1] edges
    cdef double[::1] lengths

    cdef void settle(self, Py_ssize_t i) noexcept nogil
    cdef void propose_row(self, Py_ssize_t i) noexcept nogil
