from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, asin, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memmove

from ..distances.source cimport ARC, HALF, ROOT, SUM, Shape


cdef enum:
    WIDE = 64  # in a wider list a place is found by bisection

# For each item, up to `width` others that may be its nearest, by rising key, and -1 after the last.
# A key is a distance or a lower bound of one. Whatever is not listed is at least `radius` away.
cdef struct Lists:
    Py_ssize_t width
    double* keys
    int32_t* items
    double* radius
    const int32_t* rank  # of equal keys, the lower rank comes first
    const double* cores  # if not NULL, searches raise the distance of two items to both their cores


cdef class NeighborLists:
    cdef Lists lists
    cdef readonly object keys, items, radius, rank, cores


cdef inline void clear(const Lists* lists, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(i * lists.width, (i + 1) * lists.width):
        lists.keys[at], lists.items[at] = INFINITY, -1
    lists.radius[i] = INFINITY


cdef inline bint precedes(const Lists* lists, double key, int32_t j, Py_ssize_t at) noexcept nogil:
    return key < lists.keys[at] or (key == lists.keys[at] and lists.rank[j] < lists.rank[lists.items[at]])


cdef inline void offer(const Lists* lists, Py_ssize_t i, double key, int32_t j) noexcept nogil:
    # The key is finite. The list ends up the same in whatever order offers come.
    if insert(lists, i, key, j):
        lists.radius[i] = lists.keys[(i + 1) * lists.width - 1]


cdef inline bint insert(const Lists* lists, Py_ssize_t i, double key, int32_t j) noexcept nogil:
    # An offer that leaves the radius to the caller. Returns whether the list took it.
    cdef Py_ssize_t first = i * lists.width, last = first + lists.width - 1, at = last, middle
    if not precedes(lists, key, j, last):
        return False
    if lists.width > WIDE:
        while first < at:
            middle = (first + at) // 2
            first, at = (first, middle) if precedes(lists, key, j, middle) else (middle + 1, at)
        memmove(lists.keys + at + 1, lists.keys + at, (last - at) * sizeof(double))
        memmove(lists.items + at + 1, lists.items + at, (last - at) * sizeof(int32_t))
    while at > first and precedes(lists, key, j, at - 1):
        lists.keys[at], lists.items[at] = lists.keys[at - 1], lists.items[at - 1]
        at -= 1
    lists.keys[at], lists.items[at] = key, j
    return True


cdef inline double with_cores(const Lists* lists, double key, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return key if lists.cores == NULL else max(key, lists.cores[i], lists.cores[j])


# Searches prune by the sums of a norm, but keys are distances: two sums may round to one distance, and then
# the rank decides, as it does among given distances.
cdef inline double distance_of(Shape shape, double total) noexcept nogil:
    if shape == ROOT:
        return sqrt(total)
    if shape == ARC:
        return 2 * asin(min(sqrt(total) * 0.5, 1))
    return total if shape == SUM else min(total * 0.5, 2)


cdef inline double sum_above(Shape shape, double distance) noexcept nogil:
    # No larger sum gives this distance or less. An arc is no shorter than its chord.
    if shape == SUM:
        return distance
    if (shape == HALF and distance >= 2) or (shape == ARC and distance >= 3):
        return INFINITY
    return (2 * distance if shape == HALF else distance * distance) * (1 + 2.0 ** -49) + DBL_MIN
