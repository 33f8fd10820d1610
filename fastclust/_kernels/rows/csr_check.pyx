"""The check of a CSR structure, in one pass, since a search of few centres takes hardly longer."""

from libc.stdint cimport int32_t, int64_t, uint32_t


def is_canonical(const int64_t[::1] starts, const int32_t[::1] columns, uint32_t d):
    """Whether the rows start at 0 and lie within `columns`, and their columns rise and stay below `d`."""
    cdef Py_ssize_t i, j, n = starts.shape[0] - 1, size = starts[n], falls = 0
    cdef bint sound = starts[0] == 0 and size <= columns.shape[0]
    cdef uint32_t largest = 0
    with nogil:
        for i in range(n):
            sound &= starts[i] <= starts[i + 1]
        if sound and size:
            largest = columns[0]
            for j in range(1, size):
                largest = max(largest, <uint32_t>columns[j])
                falls += columns[j] <= columns[j - 1]
            for i in range(n):  # only the first of a row may fall
                j = starts[i]
                falls -= 0 < j < starts[i + 1] and columns[j] <= columns[j - 1]
    return sound and falls == 0 and largest < d
