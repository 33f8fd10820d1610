from libc.stdint cimport int32_t


cdef inline int32_t find_root_in(int32_t* records, Py_ssize_t stride, int32_t i) noexcept nogil:
    # In a union-find forest whose roots are their own parents. Halves the path on the way.
    # The parent of i is `records[i * stride]`, so that other fields can share its cache line.
    while records[i * stride] != i:
        records[i * stride] = records[records[i * stride] * stride]
        i = records[i * stride]
    return i


cdef inline int32_t find_root(int32_t* parent, int32_t i) noexcept nogil:
    return find_root_in(parent, 1, i)
