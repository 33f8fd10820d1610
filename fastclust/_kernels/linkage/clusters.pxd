from libc.stdint cimport int32_t, int64_t

from ..distances.source cimport Source


cpdef enum Method:
    AVERAGE
    COMPLETE
    WEIGHTED
    WARD
    CENTROID
    MEDIAN

# Where a cost follows from the means, it is (their squared distance + both variances) / (both divisors).
cdef struct Moments:
    double weight
    double variance  # the mean squared distance of the rows from their mean
    double divisor   # 1 / (2 weight) under WARD, else 1/2

# What the formulas of Lance and Williams need to know of a merge.
cdef struct Merge:
    int32_t kept, gone
    double kept_weight, gone_weight, cost


# A cost is the distance of two clusters, or its square. `fill` gives those of many to many.
cdef class Clusters(Source):
    cdef readonly Method method
    cdef readonly object moments
    cdef Moments* moments_of
    cdef readonly bint has_merged  # until then each cluster is one row
    cdef bint merges_in_parallel

    cdef int costs_from(
        self, int64_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) except -1 nogil
    cdef void absorb(self, const Merge* merge, double* scratch) noexcept nogil


cdef inline bint is_reducible(Method method) noexcept nogil:
    # Whether the union of a closest pair is never nearer to a third cluster than both its parts are.
    return method != CENTROID and method != MEDIAN


cdef inline bint is_squared(Method method) noexcept nogil:
    return method == WARD or method == CENTROID or method == MEDIAN


cdef inline Moments new_moments(Method method, double weight, double variance) noexcept nogil:
    return Moments(weight, variance, 0.5 / weight if method == WARD else 0.5)


cdef inline Merge merge_of(Clusters clusters, int32_t kept, int32_t gone, double cost) noexcept nogil:
    cdef double a = clusters.moments_of[kept].weight, b = clusters.moments_of[gone].weight
    if clusters.method == WEIGHTED or clusters.method == MEDIAN:
        return Merge(kept, gone, 0.5, 0.5, cost)
    if clusters.method == CENTROID:
        return Merge(kept, gone, a / (a + b), b / (a + b), cost)
    return Merge(kept, gone, a, b, cost)


cdef inline double gone_share(const Merge* merge) noexcept nogil:
    return merge.gone_weight / (merge.kept_weight + merge.gone_weight)


cdef inline void unite_moments(Clusters clusters, const Merge* merge, double squared_distance) noexcept nogil:
    # For means that are this far apart. If it is always given as 0, so are the variances.
    cdef Moments a = clusters.moments_of[merge.kept], b = clusters.moments_of[merge.gone]
    cdef double kept = merge.kept_weight / (merge.kept_weight + merge.gone_weight), gone = gone_share(merge)
    cdef double variance = kept * a.variance + gone * b.variance + kept * gone * squared_distance
    clusters.moments_of[merge.kept] = new_moments(clusters.method, a.weight + b.weight, variance)


cdef inline double lance_williams(
    Method method, Merge merge, double to_kept, double to_gone, double weight
) noexcept nogil:
    # The cost of a cluster of this weight with the merged one. Infinity stays infinity.
    cdef double a = merge.kept_weight, b = merge.gone_weight
    if method == COMPLETE:
        return max(to_kept, to_gone)
    if method == WARD:
        return ((a + weight) * to_kept + (b + weight) * to_gone - weight * merge.cost) / (a + b + weight)
    if method == CENTROID or method == MEDIAN:
        return a * to_kept + b * to_gone - a * b * merge.cost
    return (a * to_kept + b * to_gone) / (a + b)
