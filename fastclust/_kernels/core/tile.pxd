# The register tile: TILE_ROWS rows, given by pointer, against one panel of other rows.
#
# A panel holds two vectors of rows side by side, column after column: `panel[column * PANEL32 + row]`.
# The twelve sums stay in registers on every CPU variant. `sums[2 * r + half]` belongs to row r.
from libc.math cimport fabs

from .simd cimport (
    LANES32, LANES64, abs64, f32v, f64v, load32, load64, max64, multiply_add, splat32, splat64, total32,
    total64, widen,
)


cdef enum:
    TILE_ROWS = 6
    TILE_SUMS = 2 * TILE_ROWS
    PANEL32 = 2 * LANES32
    PANEL64 = 2 * LANES64
    # A distance from a difference of sizes has lost too many digits if they are this many times as large.
    CANCELLING = 64

# How the differences of two rows add up. Pass a constant, and the compiler drops the other branches.
cdef enum Norm:
    SQUARES
    ABSOLUTES
    LARGEST


cdef inline Py_ssize_t lane_of(size_t row, size_t width, Py_ssize_t columns) noexcept nogil:
    # Where a row starts, in panels of this `width`.
    return row // width * width * columns + row % width


cdef inline f64v with_rounding(f64v sums, Py_ssize_t columns) noexcept nogil:
    # A sum of `columns` terms that is above this stays above `sums`, in whatever order both are added.
    return sums * splat64(1 + (columns + 2) * 2.0 ** -50) + splat64(1e-300)


cdef inline double product_slack(Py_ssize_t columns) noexcept nogil:
    # Round x and y to float32, and take |x|^2 + |y|^2 - 2 x.y in float32. The result is within this share of
    # S = |x|^2 + |y|^2 of the true squared distance, underflow aside. In units of u S, where u = 2^-24:
    #   4        x and y move by u |x| and u |y|, and so the squared distance by 2 u (|x| + |y|)^2
    #   columns  each term of x.y is rounded at most so many times, in any order, and 2 |x| |y| <= S
    #   columns  the same for the two squared lengths
    #   3        to take the slack off each length: the factor, the product and the term for underflow
    #   1 + 2    to add the lengths, and then the products, for a result of at most 2 S
    # The other 6 units cover terms in u^2. Where those grow, in thousands of columns, `squared_length`
    # spares three quarters of its units by keeping four sums. So this holds up to 2^18 columns.
    return (2 * columns + 16) * 2.0 ** -24


cdef inline void tile_products(
    const float* panel, const float** rows, Py_ssize_t columns, f32v* sums
) noexcept nogil:
    cdef f32v[TILE_SUMS] held
    cdef f32v value
    cdef Py_ssize_t r, j
    for r in range(TILE_SUMS):
        held[r] = splat32(0)
    for j in range(columns):
        for r in range(TILE_ROWS):
            value = splat32(rows[r][j])
            held[2 * r] += value * load32(panel + j * PANEL32)
            held[2 * r + 1] += value * load32(panel + j * PANEL32 + LANES32)
    for r in range(TILE_SUMS):
        sums[r] = held[r]


cdef inline f64v add_differences(Norm norm, f64v sums, f64v offsets) noexcept nogil:
    if norm == SQUARES:
        return sums + offsets * offsets
    return sums + abs64(offsets) if norm == ABSOLUTES else max64(sums, abs64(offsets))


cdef inline double add_difference(Norm norm, double total, double offset) noexcept nogil:
    if norm == SQUARES:
        return multiply_add(offset, offset, total)
    return total + fabs(offset) if norm == ABSOLUTES else max(total, fabs(offset))


cdef inline f64v lane_rdists(Norm norm, const double* row, const double* lanes, Py_ssize_t d) noexcept nogil:
    # One row against a panel that is one vector wide.
    cdef f64v sums = splat64(0)
    cdef Py_ssize_t j
    for j in range(d):
        sums = add_differences(norm, sums, splat64(row[j]) - load64(lanes + j * LANES64))
    return sums


cdef inline void tile_differences(
    Norm norm, const double* panel, const double** rows, Py_ssize_t columns, f64v* sums
) noexcept nogil:
    cdef f64v[TILE_SUMS] held
    cdef f64v value
    cdef Py_ssize_t r, j
    for r in range(TILE_SUMS):
        held[r] = splat64(0)
    for j in range(columns):
        for r in range(TILE_ROWS):
            value = splat64(rows[r][j])
            held[2 * r] = add_differences(norm, held[2 * r], value - load64(panel + j * PANEL64))
            held[2 * r + 1] = add_differences(
                norm, held[2 * r + 1], value - load64(panel + j * PANEL64 + LANES64)
            )
    for r in range(TILE_SUMS):
        sums[r] = held[r]


ctypedef fused Real:
    float
    double


cdef inline f64v load_wide(const Real* source) noexcept nogil:
    if Real is float:
        return widen(source)
    else:
        return load64(source)


cdef inline double direct(Norm norm, const Real* x, const double* y, Py_ssize_t columns) noexcept nogil:
    # One pair under SQUARES or ABSOLUTES, with the columns in lanes. Swapping x and y gives the same bits.
    cdef f64v even = splat64(0), odd = splat64(0)
    cdef double total = 0
    cdef Py_ssize_t j = 0
    if columns >= PANEL64:
        while j + PANEL64 <= columns:
            even = add_differences(norm, even, load_wide(x + j) - load64(y + j))
            odd = add_differences(norm, odd, load_wide(x + j + LANES64) - load64(y + j + LANES64))
            j += PANEL64
        total = total64(even + odd)
    while j < columns:
        total = add_difference(norm, total, x[j] - y[j])
        j += 1
    return total


cdef inline double middle_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) noexcept nogil:
    return (size + multiple - 1) // multiple * multiple


cdef inline float squared_length(const float* values, Py_ssize_t padded_d) noexcept nogil:
    cdef f32v[4] squares
    cdef Py_ssize_t v, j = 0
    for v in range(4):
        squares[v] = splat32(0)
    while j + 4 * LANES32 <= padded_d:
        for v in range(4):
            squares[v] += load32(values + j + v * LANES32) * load32(values + j + v * LANES32)
        j += 4 * LANES32
    while j < padded_d:
        squares[0] += load32(values + j) * load32(values + j)
        j += LANES32
    return total32((squares[0] + squares[1]) + (squares[2] + squares[3]))


cdef inline void column_sums(
    Norm norm, const double* block, Py_ssize_t count, const double* point, Py_ssize_t d, f64v* sums
) noexcept nogil:
    # Two vectors of distances, from the first of `count` rows that lie column after column.
    cdef f64v value, first = splat64(0), second = splat64(0)
    cdef Py_ssize_t j
    for j in range(d):
        value = splat64(point[j])
        first = add_differences(norm, first, value - load64(block + j * count))
        second = add_differences(norm, second, value - load64(block + j * count + LANES64))
    sums[0], sums[1] = first, second
