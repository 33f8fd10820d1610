from libc.math cimport INFINITY
from libc.stdint cimport int32_t


# For each item, up to `width` others that may be its nearest, by rising key, and -1 after the last.
# A key is a distance or a lower bound of one. Whatever is not listed is at least `radius` away.
cdef struct Lists:
    Py_ssize_t width
    double* keys
    int32_t* items
    double* radius
    const int32_t* rank  # of equal keys, the lower rank comes first


cdef class NeighborLists:
    cdef Lists lists
    cdef readonly object keys, items, radius, rank


cdef inline void clear(const Lists* lists, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(i * lists.width, (i + 1) * lists.width):
        lists.keys[at], lists.items[at] = INFINITY, -1
    lists.radius[i] = INFINITY


cdef inline bint precedes(const Lists* lists, double key, int32_t j, Py_ssize_t at) noexcept nogil:
    return key < lists.keys[at] or (key == lists.keys[at] and lists.rank[j] < lists.rank[lists.items[at]])


cdef inline void offer(const Lists* lists, Py_ssize_t i, double key, int32_t j) noexcept nogil:
    # The key is finite. The list ends up the same in whatever order offers come.
    cdef Py_ssize_t first = i * lists.width, last = first + lists.width - 1, at = last
    if not precedes(lists, key, j, last):
        return
    while at > first and precedes(lists, key, j, at - 1):
        lists.keys[at], lists.items[at] = lists.keys[at - 1], lists.items[at - 1]
        at -= 1
    lists.keys[at], lists.items[at] = key, j
    lists.radius[i] = lists.keys[last]
