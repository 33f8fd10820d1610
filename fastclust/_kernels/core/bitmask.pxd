from libc.stdint cimport int32_t, uint64_t

from .simd cimport LANES32, compress, count_bits, first_bit, i32v, splat_int


cdef enum:
    WORD_BITS = 64
    SPARE_PLACES = 16   # past the end of a list, which `list_bits` may overwrite
    LISTED_BLINDLY = 4  # bits at a time, since a test of each would be a coin toss


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    # At least one, and as many as fit.
    return <uint64_t>-1 >> max(WORD_BITS - count, 0)


cdef inline Py_ssize_t list_few_bits(unsigned bits, Py_ssize_t first, int32_t* out) noexcept nogil:
    # As `list_bits`, where most often none or one is set. It needs no spare places.
    cdef Py_ssize_t count = 0
    while bits:
        out[count] = first + first_bit(bits)
        count += 1
        bits &= bits - 1
    return count


cdef inline Py_ssize_t list_bits(uint64_t bits, Py_ssize_t first, int32_t* out) noexcept nogil:
    # Writes `first` plus the place of each set bit, and counts them.
    cdef Py_ssize_t r, count = count_bits(bits)
    cdef int32_t[LANES32] counting
    cdef unsigned lanes
    if LANES32 == 16:
        for r in range(LANES32):
            counting[r] = r
        for r in range(4):
            lanes = bits >> 16 * r & 0xFFFF
            (<i32v*>out)[0] = compress(lanes, (<i32v*>counting)[0] + splat_int(first + 16 * r))
            out += count_bits(lanes)
        return count
    while True:
        for r in range(LISTED_BLINDLY):
            out[r] = first + first_bit(bits | <uint64_t>1 << 63)
            bits &= bits - 1
        out += LISTED_BLINDLY
        if not bits:
            return count
