# Vectors at the width of the CPU variant. Cython takes them for scalars and passes + - * / through to C.
# Never mix a vector and a scalar in one expression: splat the scalar. A build may have a single lane.
from libc.stdint cimport int32_t, uint64_t


cdef extern from "simd.h" nogil:
    ctypedef float f32v
    ctypedef double f64v
    ctypedef int32_t i32v
    ctypedef uint64_t u64v

    enum:
        LANES32
        LANES64
        BYTE_PRODUCTS  # the speed of products of bytes (bytes.h) over those of float32; 0 without them
        BYTE_OFFSET    # what those want added to the signed bytes of their first factor

    f32v splat32(float)
    f64v splat64(double)
    i32v splat_int(int32_t)

    f32v min32(f32v, f32v)
    f64v min64(f64v, f64v)
    f32v max32(f32v, f32v)
    f64v max64(f64v, f64v)
    f32v abs32(f32v)
    f64v abs64(f64v)
    f32v sqrt32(f32v)
    f64v sqrt64(f64v)
    f32v rough_rsqrt32(f32v)  # 1 / sqrt, to a relative 3.7e-4

    # yes if a < b else no, lane by lane.
    f32v pick32(f32v a, f32v b, f32v yes, f32v no)
    f64v pick64(f64v a, f64v b, f64v yes, f64v no)
    # Bit i is set unless a > b in lane i. So NaN sets it.
    unsigned not_above32(f32v a, f32v b)
    unsigned not_above64(f64v a, f64v b)

    # The least lane, and the sum of the lanes.
    float lowest32(f32v)
    double lowest64(f64v)
    float total32(f32v)
    double total64(f64v)

    f32v hold32(f32v)  # keeps a vector that is used several times in a register
    f32v to_float(i32v)
    i32v low_halves(i32v)  # the low 16 bits of each lane, with their sign
    i32v compress(unsigned lanes, i32v)  # moves these lanes to the front; only where LANES32 is 16
    f64v widen(const float*)  # loads LANES64 floats
    void narrow(float*, f64v)  # stores LANES64 floats

    # Adds to each lane the products of its two 16-bit halves and those of b. `a` is from `hold_pairs`.
    i32v dot2(i32v sums, i32v a, int32_t b)
    i32v hold_pairs(i32v)

    # a * b + c, rounded alike everywhere. A compiler may fuse the plain form in some copies of a loop only.
    double multiply_add(double a, double b, double c)

    int first_bit(uint64_t)
    int count_bits(uint64_t)
    void prefetch(const void*)
    void prefetch_to_write(const void*)  # also takes the line from other cores


cdef inline float highest32(f32v a) noexcept nogil:
    return -lowest32(-a)


cdef inline double highest64(f64v a) noexcept nogil:
    return -lowest64(-a)


cdef inline f64v outside64(f64v value, f64v low, f64v high) noexcept nogil:
    # The offset from the nearest point between `low` and `high`.
    return value - min64(max64(value, low), high)


cdef inline unsigned equal_lanes(i32v a, i32v b) noexcept nogil:
    return not_above32(abs32(to_float(a - b)), splat32(0))


# Loads and stores need no alignment.
cdef inline f32v load32(const float* source) noexcept nogil:
    return (<const f32v*>source)[0]


cdef inline f64v load64(const double* source) noexcept nogil:
    return (<const f64v*>source)[0]


cdef inline void store32(float* target, f32v value) noexcept nogil:
    (<f32v*>target)[0] = value


cdef inline void store64(double* target, f64v value) noexcept nogil:
    (<f64v*>target)[0] = value
