from libc.stdint cimport int64_t, uint8_t


cdef extern from "atomics.h" nogil:
    # All threads see these four in one order. Each returns the value that was there before.
    int64_t load_shared(int64_t* at)
    int64_t exchange(int64_t* at, int64_t value)
    int64_t fetch_add(int64_t* at, int64_t value)
    int64_t compare_and_swap(int64_t* at, int64_t expected, int64_t value)
    # Sets a byte to 1, for a later step to read.
    void raise_flag(uint8_t* at)
    void spin_pause()
