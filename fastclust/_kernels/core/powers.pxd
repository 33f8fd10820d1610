# Logarithms and powers of vectors, to a few units in the last place.
from .simd cimport f64v, max64, min64, pick64, splat64, u64v


cdef inline u64v bits_of(f64v x) noexcept nogil:
    return (<u64v*>&x)[0]


cdef inline f64v from_bits(u64v bits) noexcept nogil:
    return (<f64v*>&bits)[0]


cdef inline f64v log2_of(f64v x) noexcept nogil:
    # Of a finite x; a large negative number for 0. Splits x into a power of two and a factor near 1.
    cdef f64v tiny = splat64(1e-300), whole = splat64(2.0 ** 52), series = splat64(0)
    cdef u64v root = bits_of(splat64(0.7071067811865476))
    cdef u64v bits = bits_of(pick64(x, tiny, x * whole, x)) + (bits_of(splat64(1)) - root)
    cdef f64v exponent = from_bits(bits >> 52 | bits_of(whole)) - whole
    cdef f64v factor = from_bits((bits << 12 >> 12) + root)
    cdef f64v s = (factor - splat64(1)) / (factor + splat64(1))
    cdef int k
    for k in range(10):
        series = series * (s * s) + splat64(2.8853900817779268 / (19 - 2 * k))  # 2 / log(2)
    return exponent - pick64(x, tiny, splat64(1023 + 52), splat64(1023)) + s * series


cdef inline f64v exp2_of(f64v x) noexcept nogil:
    # As the square of 2 ** (x / 2), which then overflows or vanishes by itself.
    cdef f64v half = max64(min64(x * splat64(0.5), splat64(1000)), splat64(-1000))
    cdef f64v rounder = splat64(2.0 ** 52 + 1023), rounded = half + rounder
    cdef f64v rest = (half - (rounded - rounder)) * splat64(0.6931471805599453), series = splat64(0)
    cdef double coefficient = 1 / 6227020800.0  # 13!
    cdef int k
    for k in range(13):
        series, coefficient = (series + splat64(coefficient)) * rest, coefficient * (13 - k)
    series = (series + splat64(1)) * from_bits(bits_of(rounded) << 52)
    return series * series
