from libc.stdint cimport int32_t


cdef inline int32_t find_root(int32_t* parent, int32_t i) noexcept nogil:
    # In a union-find forest whose roots are their own parents. Halves the path on the way.
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i
