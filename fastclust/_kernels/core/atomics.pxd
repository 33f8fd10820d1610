from libc.stdint cimport int64_t


# All threads see these in one order. Each returns the value that was there before.
cdef extern from "atomics.h" nogil:
    int64_t load_shared(int64_t* at)
    int64_t exchange(int64_t* at, int64_t value)
    int64_t fetch_add(int64_t* at, int64_t value)
    int64_t compare_and_swap(int64_t* at, int64_t expected, int64_t value)
    void spin_pause()
