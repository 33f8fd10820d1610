cimport cython

from .filter cimport Code, Filter


@cython.final
cdef class Int8Filter(Filter):
    cdef Py_ssize_t words, chunks

    cdef float score_pair(self, const Code* query, const Code* reference) noexcept nogil
