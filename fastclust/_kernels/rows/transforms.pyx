"""Rows or columns brought to a common size and mean, for the metrics that ignore those."""

from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.string cimport memset

from ..core.arrays cimport address_of
from ..core.simd cimport (
    LANES64, abs64, f64v, highest64, load64, max64, min64, pick64, splat64, store64, total64,
)
from .row_reader cimport normalize

import numpy as np


cdef enum:
    ORIGIN_SAMPLE = 63

cdef double TIGHT_SHARE = 1e-3


cdef inline (double, double) inverse_factors(double size) noexcept nogil:
    # Two powers of two that bring `size` near 1. Their product could overflow.
    cdef int exponent
    frexp(size, &exponent)
    return ldexp(1, -(exponent // 2)), ldexp(1, exponent // 2 - exponent)


cdef inline void level(const double* row, Py_ssize_t d, double* out) noexcept nogil:
    cdef f64v sizes = splat64(0)
    cdef Py_ssize_t j
    for j in range(d // LANES64):
        sizes = max64(abs64(load64(row + j * LANES64)), sizes)  # in this order NaN is passed over
    cdef double half, rest, size = highest64(sizes)
    for j in range(d - d % LANES64, d):
        size = fabs(row[j]) if fabs(row[j]) > size else size
    half, rest = inverse_factors(size)
    for j in range(d):
        out[j] = row[j] * half * rest


cdef inline double total_of(const double* row, Py_ssize_t d, const double* shares) noexcept nogil:
    cdef f64v some, totals = splat64(0)
    cdef Py_ssize_t j
    for j in range(d // LANES64):
        some = load64(row + j * LANES64)
        totals += some if shares == NULL else some * load64(shares + j * LANES64)
    cdef double total = total64(totals)
    for j in range(d - d % LANES64, d):
        total += row[j] if shares == NULL else row[j] * shares[j]
    return total


cdef inline bint center(double* row, Py_ssize_t d, const double* shares) noexcept nogil:
    cdef Py_ssize_t j, others = 0
    cdef double first = row[0]  # less the first, no offset is left to round the mean
    for j in range(d):
        row[j] -= first
        others += row[j] != 0
    cdef double mean = total_of(row, d, shares) / (d if shares == NULL else 1)
    for j in range(d):
        row[j] -= mean
    return others > 0


cdef inline bint apportion(double* row, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = total_of(row, d, NULL)
    for j in range(d):
        row[j] /= total
    return total > 0


cdef bint transform_row(
    Transform transform, const double* row, Py_ssize_t d, const double* shares, double* out
) noexcept nogil:
    cdef Py_ssize_t j
    if transform == UNCHANGED or transform == TRUTHS:
        for j in range(d):
            out[j] = row[j] if transform == UNCHANGED else row[j] != 0
        return True
    for j in range(d if transform == SHARES else 0):
        if row[j] < 0:
            return False
    level(row, d, out)
    return center(out, d, shares) if transform == CENTERED else transform == LEVELED or apportion(out, d)


def transform_rows(
    Transform transform, const double[:, ::1] values, const double[::1] shares, double[:, ::1] out,
    bint unit, Py_ssize_t start, Py_ssize_t stop,
):
    """Transform these rows, to length 1 if `unit`. Returns the first that has no such transform, or -1."""
    cdef const double* weights = NULL
    if shares is not None:
        weights = &shares[0]
    cdef Py_ssize_t i, failed = -1
    with nogil:
        for i in range(start, stop):
            if not transform_row(transform, &values[i, 0], values.shape[1], weights, &out[i, 0]):
                failed = i
                break
            if unit:
                normalize(&out[i, 0], values.shape[1])
    return failed


cdef inline f64v tight_median(f64v* sample, Py_ssize_t count, f64v otherwise) noexcept nogil:
    # Lane by lane, the median if a quartile is close to it but not equal.
    cdef Py_ssize_t taken, i, quarter = count // 4
    cdef f64v least
    for taken in range(count - quarter):  # each pass takes out the least value that is left
        least = sample[taken]
        for i in range(taken + 1, count):
            least, sample[i] = min64(least, sample[i]), max64(least, sample[i])
        sample[taken] = least
    cdef f64v median = sample[count // 2], close = abs64(median) * splat64(TIGHT_SHARE), gap
    for i in range(2):
        gap = abs64(median - sample[count - 1 - quarter if i else quarter])
        otherwise = pick64(splat64(0), gap, pick64(gap, close, median, otherwise), otherwise)
    return otherwise


cdef inline void find_origin(const double* values, Py_ssize_t n, Py_ssize_t d, double* out) noexcept nogil:
    # The smallest value but 0, which takes no digit from any other. A mean or a median could lie among
    # no-data values, so far away that the other rows become equal. Only a tight median shows an offset.
    cdef double[ORIGIN_SAMPLE + 1][LANES64] sample
    cdef const double* rows[ORIGIN_SAMPLE + 1]
    cdef Py_ssize_t i, j, v, lane, count = min(n, <Py_ssize_t>ORIGIN_SAMPLE)
    cdef double value
    memset(out, 0, d * sizeof(double))
    for i in range(n):
        for j in range(d):
            value = values[i * d + j]
            out[j] = value if (out[j] == 0) | ((value != 0) & (fabs(value) < fabs(out[j]))) else out[j]
    for i in range(count + 1):
        rows[i] = values + i * n // count * d if i < count else out
    for v in range((d + LANES64 - 1) // LANES64):
        j = v * LANES64
        for i in range(count + 1):
            if j + LANES64 <= d:
                store64(sample[i], load64(rows[i] + j))
            else:
                for lane in range(LANES64):
                    sample[i][lane] = rows[i][min(j + lane, d - 1)]
        store64(sample[0], tight_median(<f64v*>sample, count, load64(sample[count])))
        for lane in range(min(d - j, <Py_ssize_t>LANES64)):
            out[j + lane] = sample[0][lane]


cdef void center_columns(const double* values, Py_ssize_t n, Py_ssize_t d, double* out) noexcept nogil:
    cdef Py_ssize_t i, j
    find_origin(values, n, d, out)
    for i in range(n - 1, -1, -1):  # the first row holds the origin until the end
        for j in range(d):
            out[i * d + j] = values[i * d + j] - out[j]


def centered(const double[:, ::1] values):
    """The rows less a point amid them, so that products lose no digits to an offset."""
    out = np.empty((values.shape[0], values.shape[1]))
    cdef double* address = <double*>address_of(out)
    with nogil:
        center_columns(&values[0, 0], values.shape[0], values.shape[1], address)
    return out


cdef Py_ssize_t standardize_columns(double* values, Py_ssize_t n, Py_ssize_t d) except -2:
    cdef Py_ssize_t i, j
    room = np.zeros(4 * d)
    cdef double* sizes = <double*>address_of(room)
    cdef double* rests = sizes + d
    cdef double* means = rests + d
    cdef double* spreads = means + d
    with nogil:
        for i in range(n):
            for j in range(d):
                sizes[j], means[j] = max(sizes[j], fabs(values[i * d + j])), means[j] + values[i * d + j]
        for j in range(d):
            if sizes[j] == 0:
                return j
            if 1e-100 < sizes[j] < 1e100:  # a power of two would change no digit
                sizes[j] = rests[j] = 1
            else:
                sizes[j], rests[j] = inverse_factors(sizes[j])
            means[j] = means[j] * sizes[j] * rests[j] / n
        for i in range(n):
            for j in range(d):
                values[i * d + j] = values[i * d + j] * sizes[j] * rests[j]
                spreads[j] += (values[i * d + j] - means[j]) * (values[i * d + j] - means[j])
        for j in range(d):
            spreads[j] = sqrt(spreads[j] / (n - 1))
        for i in range(n):
            for j in range(d):
                values[i * d + j] /= spreads[j]
    return -1


def standardize(double[:, ::1] values):
    """Give each `centered` column variance 1. Returns the first that is constant, or -1."""
    return standardize_columns(&values[0, 0], values.shape[0], values.shape[1])
