from libc.stdint cimport uint8_t


cpdef flagged(const uint8_t[::1] flags, pool)
