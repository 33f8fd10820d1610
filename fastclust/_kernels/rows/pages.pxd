cdef enum:
    SMALL_PAGE = 1 << 12
    HUGE_PAGE = 1 << 21


cdef inline void touch(void* array, Py_ssize_t item_bytes, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    # Has the system supply the memory of these items, which hold nothing yet. Clearing a huge page outlasts a
    # short step, and all threads would wait for the one that met it. So one step meets them all.
    cdef Py_ssize_t at = start * item_bytes
    while at < stop * item_bytes:
        (<char*>array)[at] = 0
        at += SMALL_PAGE
