from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ...distances.source cimport Block, Source


# Kernels test `>= WARD` for squared distances, and `>= CENTROID` for heights that may fall.
cpdef enum Method:
    AVERAGE
    COMPLETE
    WEIGHTED
    WARD
    CENTROID
    MEDIAN

# A cluster bears the number of one of its rows, so one record serves the row and that cluster.
cdef struct Record:
    int64_t next         # the row's successor in its cluster, or -1
    double share         # the row counts for `share / total` of its cluster
    int64_t first, last  # the cluster's members; -1 once it has been merged away
    int64_t count
    double total, mass
    double spread        # the mean squared distance of its rows from its centre
    double height

# What Lance and Williams' formulas need to know of a merge. Under CENTROID and MEDIAN the masses add up to 1,
# and `distance` is already multiplied by both.
cdef struct Merge:
    double kept_mass, dropped_mass, distance

cdef struct Logged:
    int kept, dropped
    Merge merge


cdef class Clusters(Source):
    cdef readonly Source base
    cdef readonly Method method
    cdef bint weighted
    cdef Record* records
    cdef int64_t* pair_at
    cdef double* height_at
    cdef object storage
    cdef readonly object pairs, heights
    cdef readonly Py_ssize_t n_merges

    cdef Merge join(self, int64_t kept, int64_t dropped, double distance) noexcept nogil
    cdef int fill_from_members(self, const Block* block) except -1 nogil


cdef inline Merge merge_of(Method method, double a, double b, double distance) noexcept nogil:
    # For clusters of these masses.
    cdef Merge merge
    merge.kept_mass, merge.dropped_mass, merge.distance = a, b, distance
    if method >= CENTROID:
        merge.kept_mass, merge.dropped_mass = a / (a + b), b / (a + b)
        merge.distance = merge.kept_mass * merge.dropped_mass * distance
    return merge


cdef inline double merged_mass(Method method, double a, double b) noexcept nogil:
    return 1 if method == WEIGHTED or method == MEDIAN else a + b


cdef inline double updated(
    Method method, Merge merge, double to_kept, double to_dropped, double mass
) noexcept nogil:
    # The distance of a cluster of this `mass` to the merged one. Infinity stays infinity.
    cdef double a = merge.kept_mass, b = merge.dropped_mass
    if method == COMPLETE:
        return max(to_kept, to_dropped)
    if method == WARD:
        return ((a + mass) * to_kept + (b + mass) * to_dropped - mass * merge.distance) / (a + b + mass)
    if method == CENTROID or method == MEDIAN:
        return a * to_kept + b * to_dropped - merge.distance
    return (a * to_kept + b * to_dropped) / (a + b)


cdef inline void update_row(
    Method method, Merge merge, double* row, const double* other, const double* masses, Py_ssize_t count
) noexcept nogil:
    # Turns the kept cluster's distances into the merged one's. A constant method lets a loop use vectors.
    cdef Py_ssize_t p
    if method == COMPLETE:
        for p in range(count):
            row[p] = updated(COMPLETE, merge, row[p], other[p], 0)
    elif method == WARD:
        for p in range(count):
            row[p] = updated(WARD, merge, row[p], other[p], masses[p])
    elif method == CENTROID or method == MEDIAN:
        for p in range(count):
            row[p] = updated(CENTROID, merge, row[p], other[p], 0)
    else:
        for p in range(count):
            row[p] = updated(AVERAGE, merge, row[p], other[p], 0)


cdef inline void replay_as(
    Method method, const Logged* log, Py_ssize_t count, double* row, double mass
) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(count):
        row[log[e].kept] = updated(method, log[e].merge, row[log[e].kept], row[log[e].dropped], mass)
        row[log[e].dropped] = INFINITY


cdef inline void replay(
    Method method, const Logged* log, Py_ssize_t count, double* row, double mass
) noexcept nogil:
    # Brings the distances of a cluster of this `mass` up to date with the merges of others.
    if method == COMPLETE:
        replay_as(COMPLETE, log, count, row, mass)
    elif method == WARD:
        replay_as(WARD, log, count, row, mass)
    elif method == CENTROID or method == MEDIAN:
        replay_as(CENTROID, log, count, row, mass)
    else:
        replay_as(AVERAGE, log, count, row, mass)
