# The blocks in which the kernels of k-medoids ask a source for distances.
from libc.stdint cimport int64_t

from ..distances.source cimport Block, Source


cdef enum:
    SIDE = 96  # the most rows, medoids or candidates on a side of a block


cdef inline int measure(
    Source source, const int64_t* rows, Py_ssize_t n_rows, const int64_t* others, Py_ssize_t n_others,
    double* scratch,
) except -1 nogil:
    # Leaves the distances at `scratch[row * SIDE + other]`.
    cdef Block block = Block(rows, n_rows, others, n_others, scratch, SIDE, scratch + SIDE * SIDE, False)
    return source.fill(&block)


cdef inline Py_ssize_t block_bytes(Source source) noexcept:
    return 8 * (SIDE * SIDE + source.scratch_size)
