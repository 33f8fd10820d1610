from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs

from .simd cimport LANES64, f64v, highest64, lowest64, max64, min64, splat64, total64
from .tile cimport Real, load_wide


# Of some values and 0. The largest is inf if a value is not finite.
cdef struct Extent:
    double least, largest


cdef inline Extent extent_of(const Real* values, Py_ssize_t count) noexcept nogil:
    # Only values that are not finite leave a trace when multiplied by zero.
    cdef f64v[4] least, largest, trace
    cdef f64v some
    cdef Py_ssize_t j, v, whole = count - count % (4 * LANES64)
    cdef Extent found = Extent(0, 0)
    if whole:
        for v in range(4):
            least[v] = largest[v] = trace[v] = splat64(0)
        for j in range(count // (4 * LANES64)):
            for v in range(4):
                some = load_wide(values + (4 * j + v) * LANES64)
                least[v], largest[v] = min64(least[v], some), max64(largest[v], some)
                trace[v] += some * splat64(0)
        if total64(trace[0] + trace[1] + trace[2] + trace[3]) != 0:
            return Extent(0, INFINITY)
        found.least = lowest64(min64(min64(least[0], least[1]), min64(least[2], least[3])))
        found.largest = fabs(highest64(max64(max64(largest[0], largest[1]), max64(largest[2], largest[3]))))
    for j in range(whole, count):
        if not fabs(values[j]) <= DBL_MAX:
            return Extent(0, INFINITY)
        found.least, found.largest = min(found.least, values[j]), max(found.largest, values[j])
    return found
