from libc.stdint cimport int32_t, int64_t

from ...core.simd cimport LANES64, f64v, load64, multiply_add, splat64, total64
from ...core.tile cimport PANEL64, SQUARES, Real, direct, load_wide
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
    cdef int64_t used_slots, touched_slots
    cdef bint own_slots      # whether cluster i has slot i + 1 to itself
    cdef object storage


cdef inline const double* offset_of(DenseMeans means, Py_ssize_t i) noexcept nogil:
    return means.offsets + means.slot[i] * means.d


cdef inline double cost_of(Clusters means, Py_ssize_t i, Py_ssize_t j, double squared) noexcept nogil:
    cdef const Moments* a = &means.moments_of[i]
    cdef const Moments* b = &means.moments_of[j]
    return (squared + (a.variance + b.variance)) / (a.divisor + b.divisor)


cdef inline double squared_distance(
    DenseMeans means, Py_ssize_t i, const double* x, Py_ssize_t j, const Real* y
) noexcept nogil:
    # Of means i and j, whose anchors are x and y. The type of y changes no bit.
    cdef Py_ssize_t d = means.d, c = 0, at, half
    if not (means.slot[i] | means.slot[j]):
        return direct(SQUARES, y, x, d)
    cdef const double* u = offset_of(means, i)
    cdef const double* v = offset_of(means, j)
    cdef f64v[2] sums
    cdef f64v differences
    cdef double difference, total = 0
    if d >= PANEL64:
        sums[0] = sums[1] = splat64(0)
        while c + PANEL64 <= d:
            for half in range(2):
                at = c + half * LANES64
                differences = (load64(x + at) - load_wide(y + at)) + (load64(u + at) - load64(v + at))
                sums[half] += differences * differences
            c += PANEL64
        total = total64(sums[0] + sums[1])
    while c < d:
        difference = (x[c] - y[c]) + (u[c] - v[c])
        total = multiply_add(difference, difference, total)
        c += 1
    return total
