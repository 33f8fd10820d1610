# Where to cut a few rows in two: across their principal direction, at the threshold of 2-means along it.
from libc.math cimport sqrt
from libc.string cimport memset

from ...core.simd cimport LANES32, f32v, load32, splat32, store32, total32
from ...core.tile cimport PANEL32, squared_length


cdef enum:
    POWER_STEPS = 3
    THRESHOLD_STEPS = 4


cdef inline float dot(const float* x, const float* y, Py_ssize_t padded_d) noexcept nogil:
    cdef f32v even = splat32(0), odd = splat32(0)
    cdef Py_ssize_t v
    for v in range(padded_d // PANEL32):
        even += load32(x + v * PANEL32) * load32(y + v * PANEL32)
        odd += load32(x + v * PANEL32 + LANES32) * load32(y + v * PANEL32 + LANES32)
    return total32(even + odd)


cdef inline void add_multiple(float* y, const float* x, float factor, Py_ssize_t padded_d) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(padded_d // LANES32):
        store32(y + v * LANES32, load32(y + v * LANES32) + splat32(factor) * load32(x + v * LANES32))


cdef inline float find_cut(
    const float* rows, const float* weights, Py_ssize_t count, Py_ssize_t padded_d, float* along,
    float* direction,
) noexcept nogil:
    # Fills `direction` by power iteration, and returns the threshold for a row's product with it. The rows
    # are offsets from their mean. `along` holds their coordinates, and begins with a random number for each.
    cdef Py_ssize_t r, side
    cdef float[2] sums, totals
    cdef float length, threshold = 0
    for _ in range(POWER_STEPS):
        memset(direction, 0, padded_d * sizeof(float))
        for r in range(count):
            add_multiple(direction, rows + r * padded_d, weights[r] * along[r], padded_d)
        length = sqrt(squared_length(direction, padded_d)) + 1e-30
        for r in range(count):
            along[r] = dot(direction, rows + r * padded_d, padded_d) / length
    for _ in range(THRESHOLD_STEPS):
        sums[0] = sums[1] = totals[0] = totals[1] = 0
        for r in range(count):
            side = along[r] > threshold
            sums[side] += weights[r] * along[r]
            totals[side] += weights[r]
        if totals[0] > 0 and totals[1] > 0:
            threshold = (sums[0] / totals[0] + sums[1] / totals[1]) / 2
    return threshold * length
