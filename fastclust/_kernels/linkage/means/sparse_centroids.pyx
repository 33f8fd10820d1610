"""The means of clusters of sparse rows. A mean has no more values than its parts, so memory never grows."""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy, memset

from ...core.simd cimport LANES64, f64v, load64, splat64, store64
from ...core.tile cimport CANCELLING, PANEL64
from ...distances.source cimport Block
from ..clusters cimport AVERAGE, Clusters, Merge, Method, gone_share, unite_moments
from .centroids cimport cost_of

import numpy as np


cdef enum:
    FEW_OTHERS = 100  # against more, a mean is first made dense
    LOPSIDED = 16     # a mean this many times longer than the other is searched, not walked

# Each value is the sum of a rounded part and a rest, so a column with a large offset keeps its digits.
cdef struct Pool:
    int32_t* columns
    double* values
    double* rests

cdef struct Span:
    Py_ssize_t start, stop
    double squares


cdef inline Py_ssize_t size_of(Span span) noexcept nogil:
    return span.stop - span.start


@cython.final
cdef class SparseMeans(Clusters):
    """Canonical CSR rows. New means go to the end of `pool`, and when it is full all move to `spare`."""

    cdef Pool pool, spare
    cdef Span* spans
    cdef Py_ssize_t d, used, capacity
    cdef object storage

    def __init__(self, Method method, moments, const int64_t[::1] starts, columns, values, Py_ssize_t d):
        cdef Py_ssize_t i, n = starts.shape[0] - 1
        Clusters.__init__(self, method, moments, 4 + 0.2 * starts[n] / n, PANEL64 * d)
        self.d, self.used, self.capacity, self.merges_in_parallel = d, starts[n], 2 * starts[n] + 1, False
        cdef int32_t[:, ::1] places = np.empty((2, self.capacity), np.int32)
        cdef double[:, ::1] numbers = np.zeros((4, self.capacity))
        cdef char[::1] spans = np.empty(n * sizeof(Span), np.int8)
        places.base[0, : self.used], numbers.base[0, : self.used] = columns, values
        self.storage, self.spans = (places, numbers, spans), <Span*>&spans[0]
        self.pool = Pool(&places[0, 0], &numbers[0, 0], &numbers[1, 0])
        self.spare = Pool(&places[1, 0], &numbers[2, 0], &numbers[3, 0])
        with nogil:
            for i in range(n):
                self.spans[i] = self.span_of(starts[i], starts[i + 1])

    cdef Span span_of(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef double squares = 0
        cdef Py_ssize_t at
        for at in range(start, stop):
            squares += self.pool.values[at] * self.pool.values[at]
        return Span(start, stop, squares)

    cdef double squared_distance(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef Span few = self.spans[i], many = self.spans[j]
        if size_of(few) > size_of(many):
            few, many = many, few
        if size_of(many) <= LOPSIDED * size_of(few):
            return walked_distance(&self.pool, few, many)
        cdef const int32_t* columns = self.pool.columns
        cdef Py_ssize_t at, place, size
        cdef double product = 0
        for at in range(few.start, few.stop):
            place, size = many.start, size_of(many)
            while size > 1:
                place += (columns[place + size // 2] <= columns[at]) * (size // 2)
                size -= size // 2
            product += (columns[place] == columns[at]) * self.pool.values[place] * self.pool.values[at]
        return self.from_product(product, i, j)

    cdef inline double from_product(self, double product, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef double squares = self.spans[i].squares + self.spans[j].squares
        if (squares - 2 * product) * CANCELLING >= squares:
            return squares - 2 * product
        return walked_distance(&self.pool, self.spans[i], self.spans[j])

    cdef void absorb(self, const Merge* merge, double* scratch) noexcept nogil:
        cdef Py_ssize_t i = merge.kept, j = merge.gone
        cdef double share = gone_share(merge)
        unite_moments(self, merge, self.squared_distance(i, j) if self.method == AVERAGE else 0)
        if self.used + size_of(self.spans[i]) + size_of(self.spans[j]) >= self.capacity:
            self.compact()
        cdef Pool pool = self.pool
        cdef Span a = self.spans[i], b = self.spans[j]
        cdef Py_ssize_t out = self.used
        cdef Step step
        cdef double shift
        while a.start < a.stop or b.start < b.stop:
            step = next_step(&pool, &a, &b)
            shift = step.rest + share * step.difference
            pool.columns[out], pool.values[out] = step.column, step.value + shift
            pool.rests[out] = shift - (pool.values[out] - step.value)
            out += 1
        self.spans[i], self.spans[j], self.used = self.span_of(self.used, out), Span(0, 0, 0), out

    cdef void compact(self) noexcept nogil:
        cdef Py_ssize_t i, start, count
        self.used = 0
        for i in range(self.n):
            start, count = self.spans[i].start, size_of(self.spans[i])
            memcpy(self.spare.columns + self.used, self.pool.columns + start, count * sizeof(int32_t))
            memcpy(self.spare.values + self.used, self.pool.values + start, count * sizeof(double))
            memcpy(self.spare.rests + self.used, self.pool.rests + start, count * sizeof(double))
            self.spans[i].start, self.spans[i].stop = self.used, self.used + count
            self.used += count
        self.pool, self.spare = self.spare, self.pool

    cdef void scatter(self, Py_ssize_t i, double factor, double* dense, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t at
        for at in range(self.spans[i].start, self.spans[i].stop):
            dense[self.pool.columns[at] * step] = factor * self.pool.values[at]

    cdef int costs_from(
        self, int64_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) except -1 nogil:
        cdef Pool pool = self.pool
        cdef Py_ssize_t r, at, j
        cdef double even, odd
        if count < FEW_OTHERS:
            for r in range(count):
                out[r] = cost_of(self, i, others[r], self.squared_distance(i, others[r]))
            return 0
        memset(scratch, 0, self.d * sizeof(double))
        self.scatter(i, 1, scratch, 1)
        for r in range(count):
            j, even, odd = others[r], 0, 0
            for at in range(self.spans[j].start, self.spans[j].stop):
                even, odd = odd, even + pool.values[at] * scratch[pool.columns[at]]
            out[r] = cost_of(self, i, j, self.from_product(even + odd, i, j))
        return 0

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Pool pool = self.pool
        cdef double[PANEL64] products
        cdef const double* lanes
        cdef f64v first, second
        cdef double squared
        cdef Py_ssize_t top = 0, height, r, c, at, i, j
        for c in range(block.n_others):  # only the columns that will be read need zeros
            for at in range(self.spans[block.others[c]].start, self.spans[block.others[c]].stop):
                memset(block.scratch + <Py_ssize_t>pool.columns[at] * PANEL64, 0, sizeof(products))
        while top < block.n_rows:
            height = min(<Py_ssize_t>PANEL64, block.n_rows - top)
            for r in range(height):
                self.scatter(block.rows[top + r], 1, block.scratch + r, PANEL64)
            for c in range(block.n_others):
                j, first, second = block.others[c], splat64(0), splat64(0)
                for at in range(self.spans[j].start, self.spans[j].stop):
                    lanes = block.scratch + <Py_ssize_t>pool.columns[at] * PANEL64
                    first += splat64(pool.values[at]) * load64(lanes)
                    second += splat64(pool.values[at]) * load64(lanes + LANES64)
                store64(products, first)
                store64(products + LANES64, second)
                for r in range(height):
                    i = block.rows[top + r]
                    squared = self.from_product(products[r], i, j)
                    block.out[(top + r) * block.stride + c] = cost_of(self, i, j, squared)
            for r in range(height):
                self.scatter(block.rows[top + r], 0, block.scratch + r, PANEL64)
            top += height
        return 0


# One column of a walk along two means: the value of the first, and the difference from it to the second.
cdef struct Step:
    int32_t column
    double value, rest, difference


cdef inline Step next_step(const Pool* pool, Span* a, Span* b) noexcept nogil:
    # An ended span points at some other finite value, which counts for nothing.
    cdef int32_t left = pool.columns[a.start] if a.start < a.stop else INT32_MAX
    cdef int32_t right = pool.columns[b.start] if b.start < b.stop else INT32_MAX
    cdef double in_a = left <= right, in_b = right <= left
    cdef double value = in_a * pool.values[a.start], rest = in_a * pool.rests[a.start]
    cdef double difference = (in_b * pool.values[b.start] - value) + (in_b * pool.rests[b.start] - rest)
    a.start += left <= right
    b.start += right <= left
    return Step(min(left, right), value, rest, difference)


cdef double walked_distance(const Pool* pool, Span a, Span b) noexcept nogil:
    cdef double difference, total = 0
    while a.start < a.stop or b.start < b.stop:
        difference = next_step(pool, &a, &b).difference
        total += difference * difference
    return total
