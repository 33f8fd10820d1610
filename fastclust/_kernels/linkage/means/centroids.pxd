from libc.stdint cimport int64_t, uint8_t

from ...distances.source cimport Source


cpdef enum Rule:
    WARD
    AVERAGE   # of squared distances
    CENTROID
    MEDIAN

# The cost of merging two clusters is (squared distance of their means + both spreads) / (sum of both eases).
cdef struct Mass:
    double weight
    double spread  # the variance under AVERAGE, else 0
    double ease    # 1 / (2 * weight) under WARD, else 1/2


cdef class Means(Source):
    cdef readonly Rule rule
    cdef readonly Py_ssize_t d
    cdef readonly object masses
    cdef Mass* mass

    cdef double squared_gap(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil
    cdef void move(self, Py_ssize_t i, Py_ssize_t j, double share) noexcept nogil
    cdef void costs_from(
        self, Py_ssize_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) noexcept nogil
    cdef void absorb(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil


# A mean is one of its cluster's rows plus an offset, so it keeps its digits however far it is from zero.
cdef class DenseMeans(Means):
    cdef readonly object anchors
    cdef object offsets, flags
    cdef const double* anchor
    cdef double* offset
    cdef double* zeros
    cdef uint8_t* moved  # whether the offset is in use
    cdef bint any_moved


cdef inline const double* offset_of(DenseMeans means, Py_ssize_t i) noexcept nogil:
    return means.offset + i * means.d if means.moved[i] else means.zeros


cdef inline double cost_of(double squared_gap, const Mass* a, const Mass* b) noexcept nogil:
    return (squared_gap + (a.spread + b.spread)) / (a.ease + b.ease)


cdef inline double cost(Means means, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return cost_of(means.squared_gap(i, j), &means.mass[i], &means.mass[j])
