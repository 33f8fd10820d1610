from libc.stdint cimport int32_t, int64_t

from .adjacency cimport Graph, Inherited
from .offers cimport Heap, Offer


cdef struct Cluster:
    double weight
    double variance  # the mean squared distance of its rows from its centre
    int32_t node     # as in a linkage matrix, so a later cluster has a higher one

cdef struct Merge:
    int32_t kept, absorbed  # slots
    Cluster kept_part, absorbed_part
    double kept_share, absorbed_share
    double value            # of the edge between them
    Py_ssize_t inherited


cdef class GraphLinkage:
    cdef readonly Py_ssize_t n, merged
    cdef readonly object pairs, heights  # of the merges; the first slot of a pair is kept
    cdef int64_t[:, ::1] pair_view
    cdef double[::1] height_view
    cdef bint farthest, halves
    cdef Graph graph
    cdef Heap heap
    cdef Cluster* clusters
    cdef Inherited* inherited
    cdef dict buffers

    cdef void* allocate(self, str name, Py_ssize_t size) except NULL
    cdef int merge(self, Offer offer) except -1 nogil
    cdef double combined(self, const Merge* merge, double to_kept, double to_absorbed) noexcept nogil
    cdef Py_ssize_t most_offers(self, Py_ssize_t edges) noexcept
    cdef void added(self, int32_t edge) noexcept nogil
    cdef int advance(self) except -1 nogil
    cdef int update(self, const Merge* merge) except -1 nogil


cdef class WholeLinkage(GraphLinkage):
    cdef bint centers, ward, with_variances
    cdef Py_ssize_t started  # slots that have made their first offer
    cdef int32_t* listed

    cdef int32_t slot_of(self, int32_t node) noexcept nogil
    cdef void prefetch_next(self) noexcept nogil
    cdef Py_ssize_t list_own(self, int32_t slot) noexcept nogil
    cdef void offer_lowest(self, int32_t slot, Py_ssize_t count) noexcept nogil
    cdef void pool_variances(self, const Merge* merge) noexcept nogil
    cdef int start(self, int32_t slot, Py_ssize_t count) except -1 nogil
