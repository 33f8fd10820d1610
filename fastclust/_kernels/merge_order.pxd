from libc.stdint cimport int64_t

from .clusters cimport Clusters
from .simd cimport LANES64, f64v, first_bit, load64, lowest64, min64, not_above64, splat64


# What `nearest` may answer in place of a position.
cdef enum:
    UNKNOWN = -2  # it cannot tell
    NOT_YET = -3  # it can tell once the caller has supplied what it wants

cdef struct Link:
    Py_ssize_t position
    double distance


# Some of the `clusters`, by their positions in `items`, and a way to find the nearest of each.
cdef class Finder:
    cdef Clusters clusters
    cdef const int64_t[::1] items
    cdef Py_ssize_t n

    cdef int nearest(self, Py_ssize_t position, Link* link) except -1 nogil
    # Returns 0, having done nothing, where `nearest` would answer NOT_YET.
    cdef int join(self, Py_ssize_t kept, Py_ssize_t dropped, double distance) except -1 nogil


cdef inline Link least(const double* values, Py_ssize_t count) noexcept nogil:
    # The first of the least values.
    cdef f64v[4] lows
    cdef Py_ssize_t j, v, whole = count - count % LANES64
    cdef unsigned found
    for v in range(4):
        lows[v] = splat64(values[0])
    for j in range(count // (4 * LANES64)):
        for v in range(4):
            lows[v] = min64(lows[v], load64(values + (4 * j + v) * LANES64))
    cdef double low = lowest64(min64(min64(lows[0], lows[1]), min64(lows[2], lows[3])))
    for j in range(count - count % (4 * LANES64), count):
        low = min(low, values[j])
    for j in range(count // LANES64):
        found = not_above64(load64(values + j * LANES64), splat64(low))
        if found:
            return Link(j * LANES64 + first_bit(found), low)
    while whole < count - 1 and values[whole] > low:
        whole += 1
    return Link(whole, low)
