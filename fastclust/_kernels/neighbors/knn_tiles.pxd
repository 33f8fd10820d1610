from libc.stdint cimport int32_t, int64_t

from .knn_lists cimport Lists


cdef enum:
    MOST_QUERIES = 2048  # in one comparison

# Each other is to be offered to the list of each query, unless their labels are equal.
cdef struct Pairs:
    const Lists* lists
    const int32_t* labels
    const int64_t* queries
    const int64_t* others
    Py_ssize_t n_queries, n_others
    bint mutual  # and each query to the list of each other
    # If `floors` is not NULL, a filter lowers `floors[group of a query, group of an other]` to their key.
    const int32_t* groups
    double* floors
    Py_ssize_t n_groups


cdef class Comparer:
    cdef readonly double pair_ns
    cdef Py_ssize_t scratch_bytes

    # Returns how many pairs a filter had to score again.
    cdef Py_ssize_t compare(self, const Pairs* pairs, void* scratch) except -1 nogil
