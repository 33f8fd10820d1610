"""Clusters that find their nearest by filtering all others. For a few thousand, nothing is quicker."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from ...core.simd cimport first_bit, lowest32
from .centroids cimport DenseMeans, cost
from .merge_loop cimport Clusters, is_nearer, set_nearest
from .scan_filter cimport PANEL, Scanner, keys_within


@cython.final
cdef class PackedClusters(Clusters):
    cdef Scanner scanner

    def __init__(self, DenseMeans means):
        cdef Py_ssize_t i
        Clusters.__init__(self, means)
        self.scanner = Scanner(means)
        for i in range(means.n):
            self.scanner.add(i)

    def refresh(self, const int64_t[::1] items):
        cdef Py_ssize_t r
        with nogil:
            for r in range(items.shape[0]):
                self.search(items[r])

    cdef void note_merge(self, Py_ssize_t kept, Py_ssize_t gone, double height) noexcept nogil:
        self.scanner.merge(kept, gone)

    cdef void search(self, Py_ssize_t i) noexcept nogil:
        # Keys are mostly so close that one look, a little past the least, settles it.
        cdef float reach = max(lowest32(self.scanner.scan(i)), 0) * <float>1.01
        self.spent_ns += self.count * self.means.pair_ns
        set_nearest(self, i, -1, INFINITY)
        self.try_within(i, reach)
        if self.cluster[i].key > reach * self.scanner.unit:
            self.try_within(i, <float>(self.cluster[i].key / self.scanner.unit))

    cdef inline void try_within(self, Py_ssize_t i, float reach) noexcept nogil:
        cdef Py_ssize_t panel, j, nearest = self.cluster[i].nearest
        cdef double exact, best = self.cluster[i].key
        cdef uint64_t hits
        for panel in range((self.count + PANEL - 1) // PANEL):
            hits = keys_within(self.scanner, panel * PANEL, reach)
            while hits:
                j = self.scanner.item_at[panel * PANEL + first_bit(hits)]
                hits &= hits - 1
                exact = cost(self.means, i, j)
                if j != i and (nearest < 0 or is_nearer(self.cluster, j, exact, nearest, best)):
                    nearest, best = j, exact
        set_nearest(self, i, nearest, best)
