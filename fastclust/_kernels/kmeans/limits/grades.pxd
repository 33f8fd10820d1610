# What a `PricedSearch` tells the arcs about each row, so that they need not read all rows.
from libc.stdint cimport uint8_t, uint16_t


cdef enum:
    TIERS = 256


# With the prices, any other cluster is dearer than the row's own by at least the floor of the tier `near`,
# and any but the `second` by at least that of `far`. All that share its low 16 bits count as the second.
cdef struct Grade:
    uint16_t second
    uint8_t near, far
