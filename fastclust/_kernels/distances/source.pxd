from libc.stdint cimport int64_t


cdef enum:
    LONGEST_SIDE = 192  # a block and its panels stay in a 512 KB cache: bench/test_distances.py

# How a distance follows from a norm's sum.
cpdef enum Shape:
    SUM
    ROOT
    HALF  # of unit rows: one minus their product
    ARC   # of unit rows: their angle

# A request for the distances of `rows` to `others`: `out[r * stride + c]` is that of rows[r] and others[c].
cdef struct Block:
    const int64_t* rows
    Py_ssize_t n_rows
    const int64_t* others
    Py_ssize_t n_others
    double* out
    Py_ssize_t stride
    double* scratch  # from the source's `new_scratch`, one for each thread
    bint upper       # rows and others are the same, and only the places c > r need be filled


cdef class Source:
    cdef readonly Py_ssize_t n
    cdef readonly double pair_ns  # about what one distance costs in a full block
    cdef readonly Py_ssize_t side  # of the square blocks that suit the cache and Ctrl-C
    cdef Py_ssize_t scratch_size

    cdef void set_cost(self, double pair_ns) noexcept nogil
    cdef int fill(self, const Block* block) except -1 nogil


cdef class RowSource(Source):
    cdef const double* points
    cdef object owner
    cdef readonly Py_ssize_t d

    cdef int hold(self, points, double fixed_ns, double column_ns) except -1

    # What orders the distances from one row to `count` packed others: the sums of a norm, or else themselves.
    # Writes whole panels.
    cdef int measure(
        self, int64_t row, const double* panels, const int64_t* others, Py_ssize_t count, double* out
    ) except -1 nogil


cdef void pack(
    const double* points, Py_ssize_t d, const int64_t* chosen, Py_ssize_t count, double* panel
) noexcept nogil
cdef void pack_panels(
    const double* points, Py_ssize_t d, const int64_t* chosen, Py_ssize_t count, double* panels
) noexcept nogil
cdef Py_ssize_t packed_rows(Py_ssize_t d) noexcept nogil


cdef inline int64_t condensed_start(int64_t n, int64_t i) noexcept nogil:
    # The distance of rows i < j stands at `condensed_start(n, i) + j` of the condensed form.
    return i * (2 * n - i - 3) // 2 - 1
