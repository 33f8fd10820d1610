from libc.stdint cimport int32_t, int64_t

from ...core.simd cimport LANES64, f64v, load64, splat64, total64
from ...core.tile cimport SQUARES, direct
from ...rows.row_reader cimport RowReader, Table
from ..clusters cimport Clusters, Moments


# A mean is its anchor, one of its cluster's rows, plus an offset. So it keeps its digits however far it is
# from zero, and the rows are read where they lie.
cdef class DenseMeans(Clusters):
    cdef readonly RowReader reader
    cdef readonly Py_ssize_t d
    cdef const Table* table
    cdef double* offsets
    cdef int32_t* slot       # of each cluster's offset. Slot 0 holds zeros.
    cdef int64_t used_slots
    cdef bint own_slots      # whether cluster i has slot i + 1 to itself
    cdef object storage


cdef inline const double* offset_of(DenseMeans means, Py_ssize_t i) noexcept nogil:
    return means.offsets + means.slot[i] * means.d


cdef inline double cost_of(Clusters means, Py_ssize_t i, Py_ssize_t j, double squared) noexcept nogil:
    cdef const Moments* a = &means.moments_of[i]
    cdef const Moments* b = &means.moments_of[j]
    return (squared + (a.variance + b.variance)) / (a.divisor + b.divisor)


cdef inline double squared_distance(
    DenseMeans means, Py_ssize_t i, const double* x, Py_ssize_t j, const double* y
) noexcept nogil:
    # Of means i and j, whose anchors are x and y.
    cdef Py_ssize_t d = means.d, c = 0
    if not (means.slot[i] | means.slot[j]):
        return direct(SQUARES, x, y, d)
    cdef const double* u = offset_of(means, i)
    cdef const double* v = offset_of(means, j)
    cdef f64v differences, sums = splat64(0)
    while c + LANES64 <= d:
        differences = (load64(x + c) - load64(y + c)) + (load64(u + c) - load64(v + c))
        sums += differences * differences
        c += LANES64
    cdef double difference, total = total64(sums)
    while c < d:
        difference = (x[c] - y[c]) + (u[c] - v[c])
        total += difference * difference
        c += 1
    return total
