from libc.math cimport INFINITY

from .simd cimport LANES64, f64v, lowest64, max64, min64, splat64, total64
from .tile cimport PANEL64, Real, load_wide


# Of some values and 0. The largest is inf if a value is not finite.
cdef struct Extent:
    double least, largest


cdef inline Extent extent_of(const Real* values, Py_ssize_t count) noexcept nogil:
    cdef f64v[2] least, largest, trace
    cdef f64v some
    cdef Py_ssize_t j, v
    for v in range(2):
        least[v] = largest[v] = trace[v] = splat64(0)
    for j in range(count // PANEL64):
        for v in range(2):
            some = load_wide(values + (2 * j + v) * LANES64)
            least[v], largest[v] = min64(least[v], some), max64(largest[v], some)
            trace[v] += some * splat64(0)
    for j in range(count - count % PANEL64, count):
        some = splat64(values[j])
        least[0], largest[0] = min64(least[0], some), max64(largest[0], some)
        trace[0] += some * splat64(0)
    if total64(trace[0] + trace[1]) != 0:
        return Extent(0, INFINITY)
    return Extent(lowest64(min64(least[0], least[1])), 0 - lowest64(-max64(largest[0], largest[1])))
