cimport cython
from libc.stdint cimport int64_t

from ...core.atomics cimport compare_and_swap, load_shared
from ...core.bitmask cimport first_bits
from ...core.dispatcher cimport Step, Task
from ...core.simd cimport LANES32, f32v, first_bit, load32, not_above32, splat32


# One copy of the tables, with an entry at `[a * width + b]`. Threads may share it, so all writes are atomic.
cdef struct Tables:
    float* bounds
    int64_t* borders


@cython.final
cdef class PairTables(Step):
    cdef Py_ssize_t k, width
    cdef float[:, :, ::1] bounds
    cdef int64_t[:, :, ::1] borders
    cdef int64_t[::1] owners
    cdef int64_t[:, ::1] totals

    cdef Tables of_thread(self, const Task* task) noexcept nogil


cdef inline void lower_bounds(float* bounds, const float* costs, float own, Py_ssize_t width) noexcept nogil:
    # The least values win, in whatever order threads come. Two share the word of an atomic exchange.
    cdef Py_ssize_t v, c
    cdef f32v extras
    cdef unsigned lower
    cdef int64_t old, new
    for v in range(width // LANES32):
        extras = load32(costs + v * LANES32) - splat32(own)
        lower = not_above32(load32(bounds + v * LANES32), extras) ^ first_bits(LANES32)
        while lower:
            c = v * LANES32 + first_bit(lower)
            old = new = load_shared(<int64_t*>bounds + c // 2)
            (<float*>&new)[c % 2] = min((<float*>&old)[c % 2], costs[c] - own)
            if compare_and_swap(<int64_t*>bounds + c // 2, old, new) == old:
                lower &= lower - 1
