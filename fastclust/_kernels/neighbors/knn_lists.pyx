"""Short lists of near neighbours, which outlast many merges and so spare most searches."""

import numpy as np


cdef class NeighborLists:
    """One list for each entry of `rank`: see candidates.pxd. A list means nothing until it is cleared."""

    def __init__(self, const int32_t[::1] rank, Py_ssize_t width):
        cdef double[:, ::1] keys = np.empty((rank.shape[0], width))
        cdef int32_t[:, ::1] items = np.empty((rank.shape[0], width), np.int32)
        cdef double[::1] radius = np.empty(rank.shape[0])
        self.keys, self.items, self.radius, self.rank = keys.base, items.base, radius.base, rank.base
        self.lists = Lists(width, &keys[0, 0], &items[0, 0], &radius[0], &rank[0])

    def reset(self, chosen):
        """Empty the chosen lists."""
        self.keys[chosen], self.items[chosen], self.radius[chosen] = np.inf, -1, np.inf
