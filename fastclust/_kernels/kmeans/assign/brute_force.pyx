"""Each row against each centre in float64, which needs no preparation and minds no offset.

An rdist is a distance before any root: a sum of squared or of absolute differences.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from ...core.bitmask cimport first_bits
from ...core.dispatcher cimport Step, Task
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, max64, min64, not_above64, pick64, splat64, store64,
)
from ...core.tile cimport ABSOLUTES, SQUARES, Norm, add_differences, with_rounding
from ...distances.centers cimport Centers, SearchStats, closest, open_row
from ...rows.row_reader cimport RowReader, Table, read_row
from .stats cimport STATS, write_stats

LANES = LANES64
STRIP_ROWS = STRIP


cdef enum:
    VECTORS = 4
    STRIP = VECTORS * LANES64  # rows that lie side by side in the lanes

cdef struct Scratch:
    int32_t* listed  # centres
    double* exact    # their rdists
    double* row
    double* strip    # at `[column * STRIP + row]`
    double* rdists     # at `[centre * STRIP + row]`, with room for one more centre


cdef inline void lay_strip(const Table* table, Py_ssize_t start, Py_ssize_t size, Scratch to) noexcept nogil:
    cdef const double* row
    cdef Py_ssize_t r, j, d = table.d
    for r in range(STRIP):
        row = read_row(table, start + min(r, size - 1), to.row)
        for j in range(d):
            to.strip[j * STRIP + r] = row[j]


cdef inline void measure(Norm norm, Centers centers, const double* strip, double* rdists) noexcept nogil:
    # Each vector of rows that is loaded serves two centres.
    cdef f64v[2][VECTORS] sums
    cdef const double* pair[2]
    cdef f64v rows
    cdef Py_ssize_t first, c, j, v, d = centers.d
    for first in range(0, centers.k, 2):
        for c in range(2):
            pair[c] = centers.values + min(first + c, centers.k - 1) * d
            for v in range(VECTORS):
                sums[c][v] = splat64(0)
        for j in range(d):
            for v in range(VECTORS):
                rows = load64(strip + j * STRIP + v * LANES64)
                for c in range(2):
                    sums[c][v] = add_differences(norm, sums[c][v], rows - splat64(pair[c][j]))
        for c in range(2):
            for v in range(VECTORS):
                store64(rdists + (first + c) * STRIP + v * LANES64, sums[c][v])


cdef inline uint64_t rank(
    Centers centers, const double* rdists, double* nearest, double* limits
) noexcept nogil:
    # Returns a bit for each row on which another order of the sums might choose another centre.
    cdef f64v[VECTORS] least, second, chosen
    cdef f64v some
    cdef Py_ssize_t c, v
    cdef uint64_t near_ties = 0
    for v in range(VECTORS):
        least[v], second[v], chosen[v] = load64(rdists + v * LANES64), splat64(INFINITY), splat64(0)
    for c in range(1, centers.k):
        for v in range(VECTORS):
            some = load64(rdists + c * STRIP + v * LANES64)
            chosen[v] = pick64(some, least[v], splat64(c), chosen[v])
            second[v] = min64(second[v], max64(least[v], some))
            least[v] = min64(least[v], some)
    for v in range(VECTORS):
        store64(nearest + v * LANES64, chosen[v])
        store64(limits + v * LANES64, with_rounding(least[v], centers.d))
        near_ties |= <uint64_t>not_above64(second[v], load64(limits + v * LANES64)) << v * LANES64
    return near_ties


cdef inline void write_rows(const double* rdists, Py_ssize_t size, Py_ssize_t k, double* out) noexcept nogil:
    cdef Py_ssize_t r, c
    for r in range(size):
        for c in range(k):
            out[r * k + c] = rdists[c * STRIP + r]


cdef inline int32_t write_labels(const double* nearest, Py_ssize_t size, int32_t* labels) noexcept nogil:
    # Returns how many have changed.
    cdef int32_t moved = 0
    cdef Py_ssize_t r
    for r in range(size):
        moved += labels[r] != <int32_t>nearest[r]
        labels[r] = <int32_t>nearest[r]
    return moved


@cython.final
cdef class AllCenters(Step):
    """A step over the rows that updates their `labels`, or else writes all their rdists to `out`.

    With `in_strips`, which needs dense rows, STRIP rows are tried at once. `rdist` still decides near ties.
    """

    cdef RowReader reader
    cdef Centers centers
    cdef int32_t[::1] labels
    cdef double[:, ::1] out
    cdef bint in_strips

    def __init__(self, RowReader reader, Centers centers, labels, out, bint in_strips):
        self.reader, self.centers, self.in_strips = reader, centers, in_strips
        self.labels, self.out, self.results = labels, out, STATS
        self.scratch_bytes = 8 * (in_strips * STRIP * (centers.d + centers.k + 1) + 2 * centers.k + centers.d)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t start = task.start, k = self.centers.k, d = self.centers.d
        cdef SearchStats stats = SearchStats(0, 0, 0, 0)
        cdef Scratch scratch
        scratch.strip = <double*>task.scratch
        scratch.rdists = scratch.strip + self.in_strips * STRIP * d
        scratch.row = scratch.rdists + self.in_strips * STRIP * (k + 1)
        scratch.exact = scratch.row + d
        scratch.listed = <int32_t*>(scratch.exact + k)
        if self.in_strips:
            while start < task.stop:
                self.search_strip(start, min(task.stop - start, <Py_ssize_t>STRIP), scratch, &stats)
                start += STRIP
        else:
            self.search_singly(start, task.stop, scratch, &stats)
        write_stats(task.result, stats)
        return 0

    cdef void search_singly(
        self, Py_ssize_t start, Py_ssize_t stop, Scratch scratch, SearchStats* stats
    ) noexcept nogil:
        cdef Py_ssize_t i, c
        for c in range(self.centers.k):
            scratch.listed[c] = c
        for i in range(start, stop):
            if self.out is not None:
                scratch.exact = &self.out[i, 0]
            c = self.decide(i, self.centers.k, scratch, stats)
            if self.labels is not None:
                stats.moved += c != self.labels[i]
                self.labels[i] = c

    cdef void search_strip(
        self, Py_ssize_t start, Py_ssize_t size, Scratch scratch, SearchStats* stats
    ) noexcept nogil:
        cdef double[STRIP] nearest, limits
        cdef Py_ssize_t r, c, count, k = self.centers.k
        lay_strip(&self.reader.table, start, size, scratch)
        if self.centers.norm == SQUARES:
            measure(SQUARES, self.centers, scratch.strip, scratch.rdists)
        else:
            measure(ABSOLUTES, self.centers, scratch.strip, scratch.rdists)
        cdef uint64_t near_ties = rank(self.centers, scratch.rdists, nearest, limits) & first_bits(size)
        while near_ties:
            r, count = first_bit(near_ties), 0
            for c in range(k):
                scratch.listed[count] = c
                count += scratch.rdists[c * STRIP + r] <= limits[r]
            nearest[r] = self.decide(start + r, count, scratch, stats)
            for c in range(count):
                scratch.rdists[scratch.listed[c] * STRIP + r] = scratch.exact[c]
            near_ties &= near_ties - 1
        if self.labels is None:
            write_rows(scratch.rdists, size, k, &self.out[start, 0])
        else:
            stats.moved += write_labels(nearest, size, &self.labels[start])

    cdef int32_t decide(
        self, Py_ssize_t i, Py_ssize_t count, Scratch room, SearchStats* stats
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef const double* row = open_row(table, i, room.row)
        return room.listed[closest(self.centers, room.listed, count, table, i, row, room.exact, stats)]
