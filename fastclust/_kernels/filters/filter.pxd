# A filter scores queries against references in low precision. A score is never above the true distance times
# `scale`, or the square of that where the filter is `squared`, and `ceiling` bounds it from the other side.
#
# Each row is first encoded. Queries are read by pointer. References lie in the slots of panels: PANEL32 codes
# side by side, one 32-bit word after another, so that a vector load gives one word of LANES32 slots.
# For complete dense rows, the code of a reference also serves as that of a query.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from ..core.dispatcher cimport Step
from ..core.rounding cimport raised
from ..core.tile cimport PANEL32, SQUARES, TILE_ROWS, Norm
from ..rows.row_reader cimport RowReader, Table


cdef enum:
    SLICE = 256  # the most slots in one scan; a multiple of PANEL32


# A row as a filter wants it. Its values follow this head.
cdef struct Code:
    float offset  # its part in each of its scores
    float error   # its part in how far the truth may lie above each score
    float size    # the squared length of its rounded values
    float step    # what one unit of those stands for


# The heads of one panel's codes. Their values follow.
cdef struct Heads:
    float[PANEL32] offsets
    float[PANEL32] errors
    float[PANEL32] sizes
    float[PANEL32] steps


cdef struct Tile:
    const Code* codes[TILE_ROWS]
    Py_ssize_t count  # the codes from here on repeat the last, and their scores may be left out
    double* scratch   # as for encoding; only sparse queries need it
    float scores[TILE_ROWS][SLICE]


cdef class Filter:
    cdef readonly Py_ssize_t d
    cdef readonly Py_ssize_t stride        # bytes in a code
    cdef readonly Py_ssize_t slot_bytes    # of a panel: the stride, unless the queries are sparse
    cdef readonly Py_ssize_t scratch_size  # doubles that encoding may use
    cdef readonly bint one_sided           # whether a score has no `ceiling` until it is refined
    cdef readonly double scale
    cdef bint squared
    cdef Norm norm
    cdef const Code* blank                 # a reference that scores infinity
    cdef Py_ssize_t padded_d
    cdef const double[::1] origin
    cdef float[::1] blank_room, scaled_origin
    cdef bint frames_in_float32

    cdef int set_stride(self, Py_ssize_t value_bytes) except -1
    cdef void frame_row(self, const Table* table, Py_ssize_t i, float* out, double* scratch) noexcept nogil
    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil
    cdef void encode_values(
        self, const double* values, bint reference, Code* code, double* scratch
    ) noexcept nogil
    cdef void encode(
        self, const Table* table, Py_ssize_t i, bint reference, Code* code, double* scratch
    ) noexcept nogil
    cdef void encode_rows(
        self, const Table* table, const int32_t* rows, Py_ssize_t count, bint reference, char* codes,
        double* scratch,
    ) noexcept nogil
    cdef void lay(self, const Code* code, char* panels, Py_ssize_t slot) noexcept nogil
    cdef void fill(
        self, const Table* table, const int32_t* rows, Py_ssize_t count, char* panel, double* scratch
    ) noexcept nogil
    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef float score_pair(self, const Code* query, const Code* reference) noexcept nogil
    cdef float refine(self, const Code* query, const char* panels, Py_ssize_t slot) noexcept nogil


# The rows of a table as queries.
cdef class Codes(Step):
    cdef readonly Filter filter
    cdef RowReader reader
    cdef const Table* table
    cdef char* kept  # the codes of all rows, or NULL if each is encoded on each visit
    cdef char[::1] room


# Some rows of a table as references. The slots from `count` to `width` are blank.
cdef class Panels(Step):
    cdef readonly Filter filter
    cdef readonly Py_ssize_t count, width
    cdef RowReader reader
    cdef const int32_t[::1] rows  # the one in each slot
    cdef char* values
    cdef char[::1] room


cdef inline const Code* code_of(Codes codes, Py_ssize_t i, char* room, double* scratch) noexcept nogil:
    if codes.kept != NULL:
        return <const Code*>(codes.kept + i * codes.filter.stride)
    codes.filter.encode(codes.table, i, False, <Code*>room, scratch)
    return <const Code*>room


cdef inline Py_ssize_t fill_scratch_size(Filter filter) noexcept nogil:
    return filter.scratch_size + TILE_ROWS * filter.stride // 8 + 1


cdef inline Heads* panel_of(Filter filter, const char* panels, size_t slot) noexcept nogil:
    return <Heads*>(panels + (slot - slot % PANEL32) * filter.slot_bytes)


cdef inline float ceiling(
    Filter filter, const Code* query, const char* panels, size_t slot, float score
) noexcept nogil:
    # The most that the truth behind a score may be.
    cdef float error = query.error + panel_of(filter, panels, slot).errors[slot % PANEL32]
    return raised(score + error) if score < <float>1e35 else INFINITY


cdef inline float score_of(Filter filter, double rdist) noexcept nogil:
    # An exact sum of squared or absolute differences in the units of the scores, rounded to the nearest.
    if filter.squared:
        return rdist * filter.scale * filter.scale
    return (sqrt(rdist) if filter.norm == SQUARES else rdist) * filter.scale


cdef inline float clamped(float value) noexcept nogil:
    # No square of a framed value overflows. Clamping never lengthens a distance, so scores stay lower bounds.
    return max(min(value, <float>1e12), <float>-1e12)


cdef inline bint is_clamped(float size) noexcept nogil:
    # Whether a row of this squared length may hold a clamped value, which leaves it no upper bounds.
    return size > 0.9e24


cdef inline float underflow() noexcept nogil:
    # More than underflow can take from a sum of float32 products.
    return 1e-30


cdef inline void split_size(float size, bint clamp, double slack, Code* code) noexcept nogil:
    # For a score that is within `slack` times the sum of the two sizes of the truth. Each row takes its own
    # share of that from its scores, so a huge row loosens no other pair's bound.
    code.size, code.offset = size, size * <float>(1 - slack) - underflow()
    code.error = INFINITY if clamp else 2 * (size * <float>slack + underflow())
