from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from ..core.rounding cimport raised
from ..core.tile cimport SQUARES, TILE_ROWS
from ..distances.centers cimport Centers
from ..rows.row_reader cimport RowReader, Table


cdef enum:
    SLICE = 256  # the most centres in one scan; a multiple of every panel's width


# A row as a filter wants it. Its values follow this head.
cdef struct Code:
    float offset  # its part in each of its scores
    float error   # its part in how far the truth may lie above each score
    float size, step


cdef struct Tile:
    const Code* codes[TILE_ROWS]
    Py_ssize_t rows[2 * TILE_ROWS]  # the second half are those of the next tile, to fetch early
    Py_ssize_t count                # the places from here on repeat the last row
    float scores[TILE_ROWS][SLICE]


# A score is never above the true distance times `scale`, or the square of that where `squared` is set.
# The centres lie in slots, in the order `slots`. The slots past the last centre score infinity.
cdef class Filter:
    cdef RowReader reader
    cdef const Table* table
    cdef readonly Centers centers
    cdef readonly Py_ssize_t stride  # bytes in a code
    cdef Py_ssize_t d, padded_d, width
    cdef double scale
    cdef bint squared, single
    cdef double[::1] origin
    cdef float[::1] scaled_origin
    cdef const int32_t[::1] slots
    cdef float[::1] offsets, errors  # as in Code, for each slot
    cdef const char* cached          # the codes of all rows, or NULL
    cdef object owners
    cdef void* panels

    cdef void* allocate(self, Py_ssize_t bytes_per_slot) except NULL
    cdef float frame_values(self, const double* values, float* out) noexcept nogil
    cdef float frame_row(self, Py_ssize_t i, float* out, double* scratch) noexcept nogil
    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil
    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil
    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil


cdef inline bint is_stale(Filter filter, Py_ssize_t slot, bint moved_only) noexcept nogil:
    return not moved_only or filter.centers.shifts[filter.slots[slot]] > 0


cdef inline Py_ssize_t scratch_size(Filter filter) noexcept nogil:
    # Doubles that `encode`, `pack` and `scan` may use.
    return 2 * filter.padded_d


cdef inline const Code* code_of(Filter filter, Py_ssize_t i, char* room, double* scratch) noexcept nogil:
    if filter.cached != NULL:
        return <const Code*>(filter.cached + i * filter.stride)
    filter.encode(i, <Code*>room, scratch)
    return <const Code*>room


cdef inline bint is_clamped(float size) noexcept nogil:
    # Framed values are clamped to +-1e12. That never lengthens a distance, but leaves it no upper bound.
    return size > 0.9e24


cdef inline float clamped(float value) noexcept nogil:
    return max(min(value, <float>1e12), <float>-1e12)


cdef inline float underflow() noexcept nogil:
    # More than underflow can take from a sum of float32 products.
    return 1e-30


cdef inline void split_size(float size, bint clamp, double slack, float* offset, float* error) noexcept nogil:
    # A row or centre takes its own share of the slack from its scores, so a huge one blunts no other pair.
    offset[0] = size * <float>(1 - slack) - underflow()
    error[0] = INFINITY if clamp else 2 * (size * <float>slack + underflow())


cdef inline float ceiling(Filter filter, const Code* code, Py_ssize_t slot, float score) noexcept nogil:
    # The most that the truth behind a score may be.
    return raised(score + code.error + filter.errors[slot]) if score < <float>1e35 else INFINITY


cdef inline float score_of(Filter filter, double gap) noexcept nogil:
    # An exact gap in the units of the scores, rounded to the nearest.
    if filter.squared:
        return gap * filter.scale * filter.scale
    return (sqrt(gap) if filter.centers.norm == SQUARES else gap) * filter.scale
