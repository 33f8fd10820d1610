"""The filters that round each row to integers, with a step of its own.

Where the CPU multiplies them quickly, 16 bits take half the time of float32, and 8 bits about a third.
"""

cimport cython
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint32_t

from ..core.simd cimport (
    BYTE_OFFSET, BYTE_PRODUCTS, LANES32, abs32, dot2, f32v, highest32, hold_pairs, i32v, load32, lowest32,
    max32, rough_rsqrt32, splat32, splat_int, store32, to_float, total32,
)
from ..core.tile cimport PANEL32, TILE_ROWS, TILE_SUMS, product_slack, round_up, squared_length
from .filter cimport Code, Filter, Heads, Tile, is_clamped, panel_of, split_size
from .row_blocks cimport STEPS, in_steps, pair_of, product_loss, step_for


cdef extern from "bytes.h" nogil:
    # Adds to each lane the products of its four bytes in a and in b. Those of a are unsigned on x86.
    i32v add_products(i32v sums, i32v a, i32v b)
    # On x86 without VNNI, each half of a lane keeps its own sum of two bytes' products, modulo 2^16.
    enum:
        HALF_LANE_SUMS
    i32v whole_lanes(i32v sums)  # adds those halves
    ctypedef uint32_t u32v

HAS_INT8 = BYTE_PRODUCTS > 0
NARROW_INT8 = bool(HALF_LANE_SUMS)  # bytes then get half a bit less
MOST_COLUMNS = 2**15  # so that the sums fit 32 bits

# Under HALF_LANE_SUMS, columns are taken in chunks, and half of a chunk's columns meet in one 16-bit sum.
# By Cauchy-Schwarz that sum fits if the lengths of the query and the reference in those columns multiply to
# under 2^15. Rounding 32 values adds under 3 to a length, and (178 + 3)^2 = 32,761.
cdef enum:
    CHUNK = 64 << 9 * (1 - HALF_LANE_SUMS)  # otherwise one holds all columns
    CHUNK_WORDS = CHUNK // 4
    HALF_CHUNK_LENGTH = 178
    # The instruction also saturates unless two products fit 16 bits: 2 x 180 x 90 = 32,400.
    LARGEST = 127 - 37 * HALF_LANE_SUMS
    # Codes have this added to each byte, where the CPU wants one factor unsigned. Panels do not.
    OFFSET = LARGEST * BYTE_OFFSET // 128
    # `(word + TO_128) ^ SIGNS` takes it from four bytes at once, none of which carries into the next.
    TO_128 = (BYTE_OFFSET - OFFSET) * 0x01010101
    SIGNS = BYTE_OFFSET // 128 * -0x7F7F7F80  # 0x80808080


cdef inline float longest_half_chunk(const float* values, Py_ssize_t padded_d) noexcept nogil:
    cdef float[LANES32] is_low
    cdef f32v squares, some
    cdef float longest = 0
    cdef Py_ssize_t v, first = 0
    for v in range(LANES32):
        is_low[v] = v % 4 < 2
    while first < padded_d:
        squares = splat32(0)
        for v in range(min(padded_d - first, <Py_ssize_t>CHUNK) // LANES32):
            some = load32(values + first + v * LANES32)
            squares += some * some
        some = squares * load32(is_low)
        longest = max(longest, total32(some), total32(squares - some))
        first += CHUNK
    return sqrtf(longest)


cdef inline int32_t chunk_start(const float* values, Py_ssize_t words) noexcept nogil:
    # What a lane starts from, so that the queries' OFFSET cancels in its products with these whole numbers.
    cdef int32_t low = 0, high = 0
    cdef Py_ssize_t j
    for j in range(words):
        low += <int32_t>(values[4 * j] + values[4 * j + 1])
        high += <int32_t>(values[4 * j + 2] + values[4 * j + 3])
    return pair_of(-OFFSET * low, -OFFSET * high) if HALF_LANE_SUMS else -OFFSET * (low + high)


cdef inline void tile_bytes(
    Py_ssize_t height, const i32v* lanes, const int32_t** rows, Py_ssize_t words, i32v* sums
) noexcept nogil:
    # As `tile_products` for `height` rows, four columns to a lane.
    cdef const i32v* starts = lanes + 2 * words
    cdef i32v[TILE_SUMS] held
    cdef i32v left, right
    cdef Py_ssize_t r, j, chunk
    for r in range(2 * height):
        sums[r] = splat_int(0)
    for chunk in range((words + CHUNK_WORDS - 1) // CHUNK_WORDS):
        for r in range(2 * height):
            held[r] = starts[2 * chunk + r % 2]
        for j in range(chunk * CHUNK_WORDS, min((chunk + 1) * CHUNK_WORDS, words)):
            left, right = lanes[2 * j], lanes[2 * j + 1]
            for r in range(height):
                held[2 * r] = add_products(held[2 * r], splat_int(rows[r][j]), left)
                held[2 * r + 1] = add_products(held[2 * r + 1], splat_int(rows[r][j]), right)
        for r in range(2 * height):
            sums[r] += whole_lanes(held[r])


cdef inline void scan_bytes(
    Py_ssize_t height, Int8Filter filter, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef const int32_t* rows[TILE_ROWS]
    cdef const Heads* panel
    cdef const Code* code
    cdef i32v[TILE_SUMS] sums
    cdef f32v steps, sizes, offsets, square, score
    cdef Py_ssize_t r, half, at, slot = first
    for r in range(height):
        rows[r] = <const int32_t*>(tile.codes[r] + 1)
    while slot < last:
        panel = panel_of(filter, panels, slot)
        tile_bytes(height, <const i32v*>(panel + 1), rows, filter.words, sums)
        for half in range(2):
            at = half * LANES32
            steps, sizes = splat32(-2) * load32(&panel.steps[at]), load32(&panel.sizes[at])
            offsets = load32(&panel.offsets[at])
            for r in range(height):
                code = tile.codes[r]
                square = sizes + splat32(code.size)
                square += to_float(sums[2 * r + half]) * (steps * splat32(code.step))
                square = max32(square, splat32(1e-30))
                score = square * rough_rsqrt32(square) + (offsets + splat32(code.offset))
                store32(&tile.scores[r][slot - first + at], score)
        slot += PANEL32


@cython.final
cdef class Int8Filter(Filter):
    """The distance of the two rounded rows, less the lengths of what each lost (the triangle inequality).

    Let u = 2^-24, and let the rounded rows have lengths X and Y. The integer products are exact.
    - The squared distance X^2 + Y^2 - 2 x.y takes one rounding for each square and one for their sum, three
      for the product (to float32, and by each step), and one at the end. That is at most 3.5 u (X + Y)^2,
      which moves the root by at most 4.7e-4 (X + Y).
    - `rough_rsqrt32` moves it by 3.7e-4 (X + Y). Framing, measuring each value's loss, and the three last
      operations add 5 u (X + Y). So each row's bound takes 1e-3 of its length.
    - The length of the loss is a float32 sum of up to 2^15 squares, and so good to 1%.
    - Underflow, and the floor under the root, are worth less than 1e-14.

    A code holds the bytes, and then, for a reference, a start for each chunk and one for all columns.
    """

    cdef Py_ssize_t words, chunks

    def __init__(self, origin, scale):
        super().__init__(origin, scale)
        self.squared, self.words = False, round_up(self.d, 4) // 4
        self.chunks = round_up(self.d, CHUNK) // CHUNK
        self.set_stride(4 * (self.words + self.chunks + 1))

    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil:
        cdef f32v sizes = splat32(1e-15), losses = splat32(0), some, whole
        cdef Py_ssize_t v, j, words = self.words
        for v in range(self.padded_d // LANES32):
            sizes = max32(sizes, abs32(load32(values + v * LANES32)))
        cdef float largest = highest32(sizes), step = largest / LARGEST
        if HALF_LANE_SUMS:
            step = max(step, longest_half_chunk(values, self.padded_d) / HALF_CHUNK_LENGTH)

        cdef f32v steps_per_unit = splat32(1 / step), rounder = splat32(3 << 22)  # leaves no fraction
        for v in range(self.padded_d // LANES32):
            some = load32(values + v * LANES32)
            whole = (some * steps_per_unit + rounder) - rounder
            some = some - whole * splat32(step)
            losses += some * some
            store32(values + v * LANES32, whole)
        cdef uint8_t* out = <uint8_t*>(code + 1)
        cdef int32_t byte, squares = 0, total = 0
        for j in range(4 * words):
            byte = <int32_t>values[j]
            out[j] = <uint8_t>(byte + OFFSET)
            squares += byte * byte
            total += byte
        if reference:
            (<int32_t*>out)[words + self.chunks] = -OFFSET * total
            for j in range(self.chunks):
                (<int32_t*>out)[words + j] = chunk_start(
                    values + j * CHUNK, min(words - j * CHUNK_WORDS, <Py_ssize_t>CHUNK_WORDS)
                )

        code.step, code.size = step, <float>(<double>step * step * squares)
        cdef float loss = <float>1.01 * sqrtf(total32(losses)) + <float>1e-3 * sqrtf(code.size) + <float>1e-14
        code.offset, code.error = -loss, INFINITY if is_clamped(largest * largest) else 2 * loss

    cdef void lay(self, const Code* code, char* panels, Py_ssize_t slot) noexcept nogil:
        cdef uint32_t* lane = <uint32_t*>panel_of(self, panels, slot) + slot % PANEL32
        cdef const uint32_t* words = <const uint32_t*>code
        cdef size_t word, head = sizeof(Code) // 4, values = self.words
        for word in range(<size_t>self.stride // 4):
            lane[word * PANEL32] = (words[word] + TO_128) ^ SIGNS if word - head < values else words[word]

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        if tile.count == 1:
            scan_bytes(1, self, tile, panels, first, last)
        elif tile.count <= TILE_ROWS // 2:
            scan_bytes(TILE_ROWS // 2, self, tile, panels, first, last)
        else:
            scan_bytes(TILE_ROWS, self, tile, panels, first, last)

    cdef float score_pair(self, const Code* query, const Code* reference) noexcept nogil:
        cdef const i32v* left = <const i32v*>(query + 1)
        cdef const i32v* right = <const i32v*>(reference + 1)
        cdef i32v signed_right, sums = splat_int(0)
        cdef Py_ssize_t j, vectors = self.words // LANES32
        cdef int32_t byte, product = (<const int32_t*>right)[self.words + self.chunks]
        for j in range(vectors):
            signed_right = <i32v>((<u32v>right[j] + <u32v>splat_int(TO_128)) ^ <u32v>splat_int(SIGNS))
            sums += whole_lanes(add_products(splat_int(0), left[j], signed_right))
        for j in range(LANES32):
            product += (<const int32_t*>&sums)[j]
        for j in range(vectors * <Py_ssize_t>sizeof(i32v), 4 * self.words):
            byte = <int8_t>((<const uint8_t*>left)[j] - OFFSET) + <int32_t>OFFSET
            product += byte * <int8_t>((<const uint8_t*>right)[j] - OFFSET)
        cdef float square = query.size + reference.size + product * (<float>-2 * query.step * reference.step)
        return sqrtf(max(square, <float>0)) + (query.offset + reference.offset)


@cython.final
cdef class Int16Filter(Filter):
    """|x|^2 + |y|^2 - 2 x.y, with the product of the rows as row_blocks.pxd rounds them.

    That product is exact in integers, and off by `product_loss` times the two steps, |x| / STEPS and
    |y| / STEPS. As 2 |x| |y| <= |x|^2 + |y|^2, the score loses product_loss / STEPS^2 of the two sizes. All
    else is as in `product_slack`, whose spare units cover three roundings: to float32, and by each step.
    """

    cdef Py_ssize_t pairs
    cdef double slack

    def __init__(self, origin, scale):
        super().__init__(origin, scale)
        self.pairs = (self.d + 1) // 2
        self.slack = product_slack(self.d) + <double>product_loss(self.d) / (STEPS * STEPS)
        self.set_stride(4 * self.pairs)

    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil:
        cdef float size = squared_length(values, self.padded_d)
        cdef f32v step = step_for(splat32(size)), per_unit = splat32(1) / step
        cdef const uint32_t* bits = <const uint32_t*>values
        cdef Py_ssize_t j, pairs = self.pairs
        for j in range(self.padded_d // LANES32):
            store32(values + j * LANES32, in_steps(load32(values + j * LANES32), per_unit))
        for j in range(pairs):
            (<int32_t*>(code + 1))[j] = pair_of(bits[2 * j], bits[2 * j + 1])
        code.step = lowest32(step)
        split_size(size, is_clamped(size), self.slack, code)

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef const int32_t* rows[TILE_ROWS]
        cdef const Heads* panel
        cdef const i32v* lanes
        cdef i32v[TILE_SUMS] sums
        cdef i32v left, right
        cdef f32v steps, offsets
        cdef Py_ssize_t r, j, half, at, slot = first
        for r in range(TILE_ROWS):
            rows[r] = <const int32_t*>(tile.codes[r] + 1)
        while slot < last:
            panel = panel_of(self, panels, slot)
            lanes = <const i32v*>(panel + 1)
            for r in range(TILE_SUMS):
                sums[r] = splat_int(0)
            for j in range(self.pairs):
                left, right = hold_pairs(lanes[2 * j]), hold_pairs(lanes[2 * j + 1])
                for r in range(TILE_ROWS):
                    sums[2 * r] = dot2(sums[2 * r], left, rows[r][j])
                    sums[2 * r + 1] = dot2(sums[2 * r + 1], right, rows[r][j])
            for half in range(2):
                at = half * LANES32
                steps, offsets = splat32(-2) * load32(&panel.steps[at]), load32(&panel.offsets[at])
                for r in range(TILE_ROWS):
                    store32(
                        &tile.scores[r][slot - first + at],
                        to_float(sums[2 * r + half]) * splat32(tile.codes[r].step) * steps
                        + (offsets + splat32(tile.codes[r].offset)),
                    )
            slot += PANEL32

    cdef float score_pair(self, const Code* query, const Code* reference) noexcept nogil:
        cdef const int16_t* left = <const int16_t*>(query + 1)
        cdef const int16_t* right = <const int16_t*>(reference + 1)
        cdef int32_t product = 0
        cdef Py_ssize_t j
        for j in range(2 * self.pairs):
            product += left[j] * right[j]
        return product * query.step * (<float>-2 * reference.step) + (query.offset + reference.offset)
