"""Finds equal rows by hashing. Searches would spend quadratic time on their ties."""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from ..core.simd cimport prefetch


cdef enum:
    AHEAD = 16


cdef inline uint64_t stir(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL
    return bits ^ bits >> 29


def hash_rows(const double[:, ::1] points, uint64_t[::1] hashes, Py_ssize_t start, Py_ssize_t stop):
    cdef Py_ssize_t i, j
    cdef uint64_t bits = 0, total
    cdef double value
    with nogil:
        for i in range(start, stop):
            total = 0
            for j in range(points.shape[1]):
                value = points[i, j] + 0.0  # as -0 equals 0
                memcpy(&bits, &value, sizeof(double))
                total += stir(stir(bits) + j)
            hashes[i] = total


def match_rows(
    const double[:, ::1] points, const uint64_t[::1] hashes, int32_t[::1] table, int32_t[::1] originals,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Write the first row that equals each. `table` starts as zeros, a power of two above n of them."""
    cdef Py_ssize_t i, j, slot, rival, mask = table.shape[0] - 1, d = points.shape[1]
    with nogil:
        for i in range(start, stop):
            prefetch(&table[hashes[min(i + 2 * AHEAD, stop - 1)] & mask])
            prefetch(&hashes[max(table[hashes[min(i + AHEAD, stop - 1)] & mask] - 1, 0)])
            slot, originals[i] = hashes[i] & mask, i
            while table[slot]:
                rival, j = table[slot] - 1, 0
                if hashes[rival] == hashes[i]:
                    while j < d and points[rival, j] == points[i, j]:
                        j += 1
                if j == d:
                    originals[i] = rival
                    break
                slot = (slot + 1) & mask
            table[slot] = originals[i] + 1
