from libc.stdint cimport int32_t, int64_t

from .centroids cimport Means


cdef enum:
    GONE = 0x7FFFFFFF  # the `born` of a cluster that has been absorbed

# Times count merges. Of each pair of clusters at least one has a key that is not above their cost.
# If no merge can lower a cost, as under WARD and AVERAGE, both have.
cdef struct Cluster:
    double key        # the cost of merging with `nearest`; a lower bound once that has changed
    double height     # the cost that made it
    int32_t nearest   # or -1
    int32_t searched  # when `nearest` was found
    int32_t born
    int32_t row       # its lowest

cdef struct Entry:
    double key
    int32_t row, item


cdef class Clusters:
    cdef readonly Means means
    cdef readonly Py_ssize_t count
    cdef readonly bint reducible
    cdef Cluster* cluster
    # The first `heaped` entries are a heap. Those from `next` to `end` wait to join it, sorted by key.
    cdef Entry* entries
    cdef Py_ssize_t heaped, next, end
    cdef double ceiling  # no greater key is queued
    cdef int32_t now
    cdef double spent_ns  # an estimate, never the clock
    cdef object room
    cdef int64_t[:, ::1] pairs
    cdef double[::1] heights

    # What a subclass provides.
    cdef void search(self, Py_ssize_t i) noexcept nogil
    cdef void note_merge(self, Py_ssize_t kept, Py_ssize_t gone, double height) noexcept nogil
    cdef void expect(self, Py_ssize_t i, int nearness) noexcept nogil

    cdef Py_ssize_t merge(self, Py_ssize_t i) noexcept nogil


cdef inline bint is_stale(const Cluster* cluster, Py_ssize_t i) noexcept nogil:
    return cluster[i].nearest < 0 or cluster[cluster[i].nearest].born > cluster[i].searched


cdef inline bint is_nearer(
    const Cluster* cluster, Py_ssize_t j, double cost, Py_ssize_t nearest, double best
) noexcept nogil:
    # Ties go to the lowest row.
    return cost < best or (cost == best and (nearest < 0 or cluster[j].row < cluster[nearest].row))


cdef inline void set_nearest(Clusters clusters, Py_ssize_t i, Py_ssize_t nearest, double key) noexcept nogil:
    cdef Cluster* cluster = &clusters.cluster[i]
    cluster.nearest, cluster.key, cluster.searched = nearest, key, clusters.now
