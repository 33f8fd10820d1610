from libc.stdint cimport int64_t

from .source cimport Block, Source


cdef class Sweep:
    cdef readonly Source source
    cdef readonly Py_ssize_t n
    cdef const int64_t[::1] items
    cdef list spare_buffers
    cdef readonly bint in_waves  # whether `take` keeps running totals for the items of its block
    cdef bint in_place  # whether `take` gives the block an output of its own

    # Fill and use the block of the items from position `top` against those from position `left`.
    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil
