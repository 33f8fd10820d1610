# Bounds are float32, so each step on one is rounded away from the truth by these.
cdef inline float raised(float bound) noexcept nogil:
    return bound * <float>(1 + 2.0 ** -20) + <float>1e-36


cdef inline float shrinkage() noexcept nogil:
    return 1 - 2.0 ** -20


cdef inline float lowered(float bound) noexcept nogil:
    return min(bound, <float>1e36) * shrinkage() - <float>1e-36
