"""Rows or columns brought to a common size and mean, for the metrics that ignore those."""

from libc.math cimport fabs, frexp, ldexp, sqrt

from .arrays cimport address_of
from .medians cimport select
from .reader cimport normalize

import numpy as np


cdef enum:
    ORIGIN_SAMPLE = 255


cdef inline (double, double) inverse_factors(double size) noexcept nogil:
    # Two powers of two that bring `size` near 1. Their product could overflow.
    cdef int exponent
    frexp(size, &exponent)
    return ldexp(1, -(exponent // 2)), ldexp(1, exponent // 2 - exponent)


cdef inline void level(const double* row, Py_ssize_t d, double* out) noexcept nogil:
    cdef Py_ssize_t j
    cdef double half, rest, size = 0
    for j in range(d):
        size = fabs(row[j]) if fabs(row[j]) > size else size
    half, rest = inverse_factors(size)
    for j in range(d):
        out[j] = row[j] * half * rest


cdef inline bint center(double* row, Py_ssize_t d, const double* shares) noexcept nogil:
    cdef Py_ssize_t j
    cdef double first = row[0], mean = 0  # less the first, no offset is left to round the mean
    cdef bint varies = False
    for j in range(d):
        mean += (row[j] - first) * (1.0 / d if shares == NULL else shares[j])
        varies |= row[j] != first
    for j in range(d):
        row[j] = (row[j] - first) - mean
    return varies


cdef inline bint apportion(double* row, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(d):
        total += row[j]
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
    """Returns the first of these rows that has no such transform, or -1. `unit` then gives them length 1."""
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


cdef void center_columns(const double* values, Py_ssize_t n, Py_ssize_t d, double* out) noexcept nogil:
    # Not on their means, which one stray value could take so far away that the other rows become equal.
    cdef double[ORIGIN_SAMPLE] sample
    cdef Py_ssize_t i, j, step = n // ORIGIN_SAMPLE + 1, count = (n - 1) // step + 1
    for j in range(d):
        for i in range(count):
            sample[i] = values[i * step * d + j]
        out[j] = select(sample, NULL, count, count // 2 + 0.5)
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
