"""Labels each row by trying each centre in float64, which needs no preparation and minds no offset."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from ...core.arrays cimport address_of
from ...core.bitmask cimport first_bits
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, max64, min64, not_above64, pick64, splat64, store64,
)
from ...core.tile cimport ABSOLUTES, SQUARES, Norm, Real, add_differences, with_rounding
from ...distances.centers cimport Centers, SearchStats, closest, open_row
from ...rows.row_reader cimport RowReader, Table, read_row, row_address

import numpy as np

LANES = LANES64
STRIP_ROWS = STRIP


cdef enum:
    VECTORS = 4
    STRIP = VECTORS * LANES64  # rows that lie side by side in the lanes

cdef struct Scratch:
    int32_t* listed  # centres
    double* exact    # their gaps
    double* row
    double* strip    # at `[column * STRIP + row]`
    double* gaps     # at `[centre * STRIP + row]`, with room for one more centre


cdef inline void lay_rows(const Real* rows, Py_ssize_t step, Py_ssize_t d, double* strip) noexcept nogil:
    # Four columns move together, since the compiler then shuffles whole vectors.
    cdef double[4 * STRIP] quads
    cdef Py_ssize_t q, r, j
    for q in range(d // 4):
        for r in range(STRIP):
            for j in range(4):
                quads[4 * r + j] = rows[r * step + 4 * q + j]
        for r in range(STRIP):
            for j in range(4):
                strip[(4 * q + j) * STRIP + r] = quads[4 * r + j]
    for j in range(d - d % 4, d):
        for r in range(STRIP):
            strip[j * STRIP + r] = rows[r * step + j]


cdef inline void lay_strip(const Table* table, Py_ssize_t start, Py_ssize_t size, Scratch to) noexcept nogil:
    cdef const char* first = row_address(table, start)
    cdef const double* row
    cdef Py_ssize_t r, j, d = table.d
    if size == STRIP and table.plain32:
        lay_rows(<const float*>first, table.row_step // 4, d, to.strip)
    elif size == STRIP and table.plain64:
        lay_rows(<const double*>first, table.row_step // 8, d, to.strip)
    else:
        for j in range(d * VECTORS if size < STRIP else 0):
            store64(to.strip + j * LANES64, splat64(0))
        for r in range(size):
            row = read_row(table, start + r, to.row)
            for j in range(d):
                to.strip[j * STRIP + r] = row[j]


cdef inline void measure(Norm norm, Centers centers, const double* strip, double* gaps) noexcept nogil:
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
                store64(gaps + (first + c) * STRIP + v * LANES64, sums[c][v])


cdef inline uint64_t rank(
    Centers centers, const double* gaps, double* nearest, double* limits
) noexcept nogil:
    # Returns a bit for each row on which another order of the sums might choose another centre.
    cdef f64v[VECTORS] least, second, chosen
    cdef f64v some
    cdef Py_ssize_t c, v
    cdef uint64_t doubts = 0
    for v in range(VECTORS):
        least[v], second[v], chosen[v] = load64(gaps + v * LANES64), splat64(INFINITY), splat64(0)
    for c in range(1, centers.k):
        for v in range(VECTORS):
            some = load64(gaps + c * STRIP + v * LANES64)
            chosen[v] = pick64(some, least[v], splat64(c), chosen[v])
            second[v] = min64(second[v], max64(least[v], some))
            least[v] = min64(least[v], some)
    for v in range(VECTORS):
        store64(nearest + v * LANES64, chosen[v])
        store64(limits + v * LANES64, with_rounding(least[v], centers.d))
        doubts |= <uint64_t>not_above64(second[v], load64(limits + v * LANES64)) << v * LANES64
    return doubts


@cython.final
cdef class BruteForceSearch:
    """With `in_lanes`, which needs dense rows, a strip is tried at once. `labels` are packed int32."""

    cdef RowReader reader
    cdef Centers centers
    cdef object labels
    cdef int32_t* label_at
    cdef bint in_lanes

    def __init__(self, RowReader reader, Centers centers, labels, bint in_lanes):
        self.reader, self.centers, self.in_lanes = reader, centers, in_lanes
        self.labels, self.label_at = labels, <int32_t*>address_of(labels)

    def search(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t k = self.centers.k, d = self.centers.d
        room = np.empty(2 * k + d + self.in_lanes * STRIP * (d + k + 2))
        cdef double* base = <double*>address_of(room)
        cdef Scratch scratch = Scratch(<int32_t*>base, base + k, base + 2 * k, NULL, NULL)
        cdef SearchStats stats = SearchStats(0, 0, 0, 0)
        with nogil:
            if self.in_lanes:
                scratch.strip = scratch.row + d + -<size_t>(scratch.row + d) % sizeof(f64v) // 8
                scratch.gaps = scratch.strip + STRIP * d
                while start < stop:
                    self.search_strip(start, min(stop - start, <Py_ssize_t>STRIP), scratch, &stats)
                    start += STRIP
            else:
                self.search_singly(start, stop, scratch, &stats)
        return stats

    cdef void search_singly(
        self, Py_ssize_t start, Py_ssize_t stop, Scratch scratch, SearchStats* stats
    ) noexcept nogil:
        cdef Py_ssize_t i, c
        for c in range(self.centers.k):
            scratch.listed[c] = c
        for i in range(start, stop):
            c = self.decide(i, self.centers.k, scratch, stats)
            stats.moved += c != self.label_at[i]
            self.label_at[i] = c

    cdef void search_strip(
        self, Py_ssize_t start, Py_ssize_t size, Scratch scratch, SearchStats* stats
    ) noexcept nogil:
        cdef double[STRIP] nearest, limits
        cdef int32_t* labels = self.label_at + start
        cdef Py_ssize_t r, c, count
        cdef int32_t moved = 0
        lay_strip(&self.reader.table, start, size, scratch)
        if self.centers.norm == SQUARES:
            measure(SQUARES, self.centers, scratch.strip, scratch.gaps)
        else:
            measure(ABSOLUTES, self.centers, scratch.strip, scratch.gaps)
        cdef uint64_t doubts = rank(self.centers, scratch.gaps, nearest, limits) & first_bits(size)
        while doubts:
            r, count = first_bit(doubts), 0
            for c in range(self.centers.k):
                scratch.listed[count] = c
                count += scratch.gaps[c * STRIP + r] <= limits[r]
            nearest[r] = self.decide(start + r, count, scratch, stats)
            doubts &= doubts - 1
        for r in range(size):
            moved += labels[r] != <int32_t>nearest[r]
            labels[r] = <int32_t>nearest[r]
        stats.moved += moved

    cdef int32_t decide(self, Py_ssize_t i, Py_ssize_t count, Scratch room, SearchStats* stats) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef const double* row = open_row(table, i, room.row)
        return room.listed[closest(self.centers, room.listed, count, table, i, row, room.exact, stats)]
