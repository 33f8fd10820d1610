from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from ...core.simd cimport LANES64, f64v, first_bit, load64, lowest64, min64, not_above64, splat64
from .lance_williams cimport Clusters


cdef enum:
    STRETCH = 4 * LANES64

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
    # The first of the least values. The last stretch overlaps the one before, so there are no odd ends.
    cdef Py_ssize_t j, v, at = 0, last = count - STRETCH
    cdef f64v[4] lows
    cdef uint64_t found = 0
    if last < 0:
        for j in range(1, count):
            at = j if values[j] < values[at] else at
        return Link(at, values[at])
    for v in range(4):
        lows[v] = splat64(INFINITY)
    for j in range((count + STRETCH - 1) // STRETCH):
        for v in range(4):
            lows[v] = min64(lows[v], load64(values + min(j * STRETCH, last) + v * LANES64))
    cdef double low = lowest64(min64(min64(lows[0], lows[1]), min64(lows[2], lows[3])))
    j = 0
    while not found:
        at, j = min(j, last), j + STRETCH
        for v in range(4):
            found |= <uint64_t>not_above64(load64(values + at + v * LANES64), splat64(low)) << v * LANES64
    return Link(at + first_bit(found), low)
