"""Rows or columns brought to a common size and mean, for the metrics that ignore those."""

from libc.math cimport fabs, frexp, ldexp, sqrt

import numpy as np


cdef inline (double, double) inverse_factors(double size) noexcept nogil:
    # Two powers of two that bring `size` near 1. Their product could overflow.
    cdef int exponent
    frexp(size, &exponent)
    return ldexp(1, -(exponent // 2)), ldexp(1, exponent // 2 - exponent)


def level_rows(const double[:, ::1] values, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
    """Multiply each of these rows by the power of two that brings its largest value near 1. NaN stays."""
    cdef Py_ssize_t i, j
    cdef double size, half, rest
    with nogil:
        for i in range(start, stop):
            size = 0
            for j in range(values.shape[1]):
                size = fabs(values[i, j]) if fabs(values[i, j]) > size else size
            half, rest = inverse_factors(size)
            for j in range(values.shape[1]):
                out[i, j] = values[i, j] * half * rest


def center_rows(double[:, ::1] values, const double[::1] shares, Py_ssize_t start, Py_ssize_t stop):
    """Subtract from each of these rows its mean by `shares`, which add up to 1. A constant row becomes 0."""
    cdef Py_ssize_t i, j
    cdef double first, mean
    with nogil:
        for i in range(start, stop):
            first, mean = values[i, 0], 0  # less the first, no offset is left to round the mean
            for j in range(values.shape[1]):
                mean += (values[i, j] - first) * shares[j]
            for j in range(values.shape[1]):
                values[i, j] = (values[i, j] - first) - mean


def standardize_columns(double[:, ::1] values):
    """Give each column mean 0 and variance 1, and return None; or else the first column that is all 0."""
    cdef Py_ssize_t i, j, n = values.shape[0], d = values.shape[1]
    cdef double[:, ::1] room = np.zeros((4, d))
    cdef double* sizes = &room[0, 0]
    cdef double* rests = &room[1, 0]
    cdef double* means = &room[2, 0]
    cdef double* spreads = &room[3, 0]
    with nogil:
        for i in range(n):
            for j in range(d):
                sizes[j], means[j] = max(sizes[j], fabs(values[i, j])), means[j] + values[i, j]
        for j in range(d):
            if sizes[j] == 0:
                with gil:
                    return j
            means[j] /= n
            sizes[j], rests[j] = inverse_factors(sizes[j])
        for i in range(n):
            for j in range(d):
                values[i, j] = (values[i, j] - means[j]) * sizes[j] * rests[j]
                spreads[j] += values[i, j] * values[i, j]
        for j in range(d):
            spreads[j] = sqrt(spreads[j] / (n - 1))
        for i in range(n):
            for j in range(d):
                values[i, j] /= spreads[j]
