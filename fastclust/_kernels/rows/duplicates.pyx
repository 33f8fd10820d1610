"""Finds equal rows by hashing. Searches would spend quadratic time on their ties."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from ..core.atomics cimport compare_and_swap
from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport prefetch_to_write
from .row_reader cimport RowReader, Table, read_row, row_size

import numpy as np


cdef enum:
    BATCH = 16  # rows whose slots are fetched together


@cython.final
cdef class RowSet:
    """An open hash table that all threads fill at once. A slot holds half a hash, and 1 + its first row."""

    cdef RowReader reader
    cdef int64_t[::1] slots
    cdef uint32_t[::1] places  # for each row its slot, and in the end the first row that equals it

    def __init__(self, RowReader reader):
        cdef Py_ssize_t n = reader.table.n
        self.reader, self.places = reader, np.empty(n, np.uint32)
        self.slots = np.zeros(n + n // 2 + 1, np.int64)

    def originals(self, pool):
        """The first row that equals each, or None if all differ. NaN equals NaN."""
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t longest = table.d if table.starts == NULL else min(table.d, table.starts[table.n])
        cdef double values = table.d if table.starts == NULL else <double>table.starts[table.n] / table.n
        if not pool.over(bind(self, <Method>RowSet.insert, 16 * longest, 1), table.n, 15 + 2 * values).any():
            return None
        pool.over(bind(self, <Method>RowSet.look_up), table.n, 5)
        return self.places.base.view(np.int32)

    cdef int insert(self, Task* task) except -1 nogil:
        cdef uint64_t[BATCH] hashes
        cdef Py_ssize_t first = task.start, r, copies = 0
        while first < task.stop:
            for r in range(min(<Py_ssize_t>BATCH, task.stop - first)):
                hashes[r] = hash_row(&self.reader.table, first + r, <double*>task.scratch)
                prefetch_to_write(&self.slots[self.home(hashes[r])])
            for r in range(min(<Py_ssize_t>BATCH, task.stop - first)):
                copies += self.insert_row(first + r, hashes[r], <double*>task.scratch)
            first += BATCH
        task.result[0] = copies
        return 0

    cdef inline Py_ssize_t home(self, uint64_t hash) noexcept nogil:
        return (hash & <uint64_t>UINT32_MAX) * self.slots.shape[0] >> 32

    cdef bint insert_row(self, Py_ssize_t i, uint64_t hash, double* scratch) noexcept nogil:
        # Returns whether an equal row was there. The lower of the two stays.
        cdef int64_t tag = hash >> 33, entry = tag << 32 | (i + 1), found, expected = 0
        cdef Py_ssize_t slot = self.home(hash)
        while True:
            found = compare_and_swap(&self.slots[slot], 0, entry)
            if found == 0:
                break
            if found >> 32 == tag and are_equal(&self.reader.table, i, <uint32_t>found - 1, scratch):
                break
            slot = slot + 1 if slot + 1 < self.slots.shape[0] else 0
        while found > entry and found != expected:
            expected, found = found, compare_and_swap(&self.slots[slot], found, entry)
        self.places[i] = slot
        return found != 0

    cdef int look_up(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.places[i] = <uint32_t>self.slots[self.places[i]] - 1
        return 0


cdef inline uint64_t stir(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL
    return bits ^ bits >> 29


cdef inline uint64_t hash_row(const Table* table, Py_ssize_t i, double* scratch) noexcept nogil:
    cdef const double* row = read_row(table, i, scratch)
    cdef uint64_t bits = 0, total = 0
    cdef double value
    cdef Py_ssize_t j
    for j in range(row_size(table, i)):
        value = row[j] + 0.0 if row[j] == row[j] else NAN  # -0 becomes 0, and all NaN one
        memcpy(&bits, &value, sizeof(double))
        total += stir(stir(bits) + (j if table.starts == NULL else table.columns[table.starts[i] + j]))
    return stir(total)


cdef bint are_equal(const Table* table, Py_ssize_t a, Py_ssize_t b, double* scratch) noexcept nogil:
    cdef Py_ssize_t j, size = row_size(table, a)
    if size != row_size(table, b):
        return False
    if table.starts != NULL:
        if memcmp(table.columns + table.starts[a], table.columns + table.starts[b], 4 * size):
            return False
    cdef const double* x = read_row(table, a, scratch)
    cdef const double* y = read_row(table, b, scratch + size)
    for j in range(size):
        if x[j] != y[j] and (x[j] == x[j] or y[j] == y[j]):
            return False
    return True
