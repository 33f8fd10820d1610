from libc.stdint cimport int64_t

from ..core.dispatcher cimport Step
from .source cimport Block, Source


cdef class Sweep(Step):
    cdef Source source
    cdef const int64_t[::1] items
    cdef Py_ssize_t n, side, bands

    cdef int visit(self, Py_ssize_t first, Py_ssize_t second, double* scratch) except -1 nogil
    # Fill and use the block of the items from position `top` against those from position `left`.
    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil
