from libc.string cimport memcpy


cdef enum:
    EIGHT = 8  # doubles use up a cache line, even if a stride maps all rows to one cache set


cdef inline void transpose_eight(const double* source, double* target, Py_ssize_t stride) noexcept nogil:
    # Between close copies, the compiler does it in vectors.
    cdef double[EIGHT * EIGHT] rows, columns
    cdef Py_ssize_t r, c
    for r in range(EIGHT):
        memcpy(&rows[r * EIGHT], source + r * stride, EIGHT * sizeof(double))
    for r in range(EIGHT):
        for c in range(EIGHT):
            columns[c * EIGHT + r] = rows[r * EIGHT + c]
    for c in range(EIGHT):
        memcpy(target + c * stride, &columns[c * EIGHT], EIGHT * sizeof(double))


cdef inline void transpose(
    const double* source, double* target, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    # Into another place. The last square of eight overlaps the one before, so there are no odd ends.
    cdef Py_ssize_t r, c, top, left
    if rows < EIGHT or columns < EIGHT:
        for c in range(columns):
            for r in range(rows):
                target[c * stride + r] = source[r * stride + c]
        return
    for c in range((columns + EIGHT - 1) // EIGHT):
        left = min(c * EIGHT, columns - EIGHT)
        for r in range((rows + EIGHT - 1) // EIGHT):
            top = min(r * EIGHT, rows - EIGHT)
            transpose_eight(source + top * stride + left, target + left * stride + top, stride)


cdef inline void complete_square(
    double* square, Py_ssize_t n, Py_ssize_t stride, double diagonal
) noexcept nogil:
    # From the part above the diagonal.
    cdef Py_ssize_t r, c, size, top = 0
    cdef double* corner
    while top < n:
        corner, size = square + top * stride + top, min(n - top, <Py_ssize_t>EIGHT)
        transpose(square + top, square + top * stride, stride, top, size)
        for r in range(size):
            for c in range(r):
                corner[r * stride + c] = corner[c * stride + r]
            corner[r * stride + r] = diagonal
        top += EIGHT
