from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..core.atomics cimport exchange, load_shared
from .knn_lists cimport Lists, insert


cdef enum:
    MOST_QUERIES = 2048  # in one comparison
    LOCKED = -1          # the bits of a radius while a task changes its list: a NaN

# Each other is to be offered to the list of each query, unless their labels are equal.
cdef struct Pairs:
    const Lists* lists
    const int32_t* labels
    const int64_t* queries
    const int64_t* others
    Py_ssize_t n_queries, n_others
    bint mutual  # and each query to the list of each other
    bint trial   # a filter offers nothing, and only counts
    # If `floors` is not NULL, a filter lowers `floors[group of a query, group of an other]` to their key.
    const int32_t* groups
    double* floors
    Py_ssize_t n_groups

cdef struct Last:
    double key
    int32_t item


cdef class Comparer:
    cdef readonly double pair_ns
    cdef Py_ssize_t scratch_bytes

    # Returns how many pairs a filter had to score again.
    cdef Py_ssize_t compare(self, const Pairs* pairs, void* scratch) except -1 nogil


# Tasks that run side by side share lists, and reach them only through these.
cdef void await_list(const Lists* lists, Py_ssize_t i) noexcept nogil


cdef inline double shared_radius(const Lists* lists, Py_ssize_t i) noexcept nogil:
    # Never below the final one, so a pair beyond it can be dismissed.
    cdef int64_t bits = load_shared(<int64_t*>lists.radius + i)
    cdef double radius = 0
    memcpy(&radius, &bits, sizeof(double))
    return INFINITY if bits == LOCKED else radius


cdef inline Last shared_offer(const Lists* lists, Py_ssize_t i, double key, int32_t j) noexcept nogil:
    # Returns the last entry of the list just after.
    cdef Py_ssize_t last = (i + 1) * lists.width - 1
    cdef int64_t bits = 0
    while exchange(<int64_t*>lists.radius + i, LOCKED) == LOCKED:
        await_list(lists, i)
    insert(lists, i, key, j)
    cdef Last entry = Last(lists.keys[last], lists.items[last])
    memcpy(&bits, &entry.key, sizeof(double))
    exchange(<int64_t*>lists.radius + i, bits)
    return entry
