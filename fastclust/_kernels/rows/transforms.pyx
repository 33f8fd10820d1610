"""Transforms of each row, after which a metric is a plain norm or formula."""

from libc.math cimport fabs, frexp, ldexp
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, abs64, f64v, highest64, load64, max64, multiply_add, splat64, total64
from .row_reader cimport normalize


cpdef enum Transform:
    LEVELED   # times the power of two that brings the largest value of the row near 1; NaN stays
    CENTERED  # leveled, less the mean of the row
    RANKS     # less their mean, with ties at the mean of theirs

cdef enum:
    MULTIPLIED_ROWS = 8

cdef struct Entry:
    double value
    Py_ssize_t column


cdef inline void level(double* row, Py_ssize_t d) noexcept nogil:
    cdef f64v sizes = splat64(0)
    cdef Py_ssize_t j
    cdef int exponent
    for j in range(d // LANES64):
        sizes = max64(abs64(load64(row + j * LANES64)), sizes)  # in this order NaN is passed over
    cdef double size = highest64(sizes)
    for j in range(d - d % LANES64, d):
        size = fabs(row[j]) if fabs(row[j]) > size else size
    frexp(size, &exponent)
    cdef double half = ldexp(1, -(exponent // 2)), rest = ldexp(1, exponent // 2 - exponent)
    for j in range(d):
        row[j] = row[j] * half * rest  # their product could overflow


cdef inline bint center(double* row, Py_ssize_t d) noexcept nogil:
    cdef f64v totals = splat64(0)
    cdef Py_ssize_t j, others = 0
    cdef double first = row[0]  # less the first, no offset is left to round the mean
    for j in range(d):
        row[j] -= first
        others += row[j] != 0
    for j in range(d // LANES64):
        totals += load64(row + j * LANES64)
    cdef double total = total64(totals)
    for j in range(d - d % LANES64, d):
        total += row[j]
    for j in range(d):
        row[j] -= total / d
    return others > 0


cdef inline Entry* merge_sort(Entry* entries, Entry* spare, Py_ssize_t count) noexcept nogil:
    # Returns the one of the two arrays that holds them in the end.
    cdef Py_ssize_t width = 1, start, left, right, middle, stop, at
    cdef bint later
    while width < count:
        start = 0
        while start < count:
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            at, left, right = start, start, middle
            while left < middle and right < stop:  # its body has no branch to mispredict
                later = entries[right].value < entries[left].value
                spare[at] = entries[left + later * (right - left)]
                at, left, right = at + 1, left + 1 - later, right + later
            if left == middle:  # what remains is of the other run
                left = right
            while at < stop:
                spare[at] = entries[left]
                at, left = at + 1, left + 1
            start = stop
        entries, spare, width = spare, entries, 2 * width
    return entries


cdef inline bint rank(double* row, Py_ssize_t d, Entry* entries) noexcept nogil:
    cdef Py_ssize_t j, first = 0, stop
    for j in range(d):
        entries[j] = Entry(row[j], j)
    entries = merge_sort(entries, entries + d, d)
    for stop in range(1, d + 1):
        if stop == d or entries[stop].value != entries[first].value:
            for j in range(first, stop):
                row[entries[j].column] = (first + stop - d) / 2.0
            first = stop
    return entries[0].value != entries[d - 1].value


cdef class RowTransform(Step):
    """Transforms the rows in place. A task gives 1 more than its first row that is constant, or 0."""

    cdef Transform transform
    cdef double[:, ::1] values
    cdef bint unit

    def __init__(self, Transform transform, values, bint unit):
        self.transform, self.values, self.unit, self.results = transform, values, unit, 1
        self.scratch_bytes = 2 * self.values.shape[1] * sizeof(Entry) if transform == RANKS else 0

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            if not self.apply(&self.values[i, 0], self.values.shape[1], task.scratch):
                task.result[0] = i + 1
                break
            if self.unit:
                normalize(&self.values[i, 0], self.values.shape[1])
        return 0

    cdef inline bint apply(self, double* row, Py_ssize_t d, void* scratch) noexcept nogil:
        if self.transform == RANKS:
            return rank(row, d, <Entry*>scratch)
        level(row, d)
        return self.transform == LEVELED or center(row, d)


cdef class RowProduct(Step):
    """Multiplies the rows in place by a square matrix. Unlike BLAS, it keeps equal rows equal."""

    cdef double[:, ::1] values
    cdef const double[:, ::1] matrix

    def __init__(self, values, matrix):
        self.values, self.matrix = values, matrix
        self.scratch_bytes = MULTIPLIED_ROWS * self.values.shape[1] * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t d = self.values.shape[1], top = task.start, count, r, i, j
        cdef double* products = <double*>task.scratch
        cdef const double* factors
        cdef double value
        while top < task.stop:
            count = min(<Py_ssize_t>MULTIPLIED_ROWS, task.stop - top)
            memset(products, 0, count * d * sizeof(double))
            for i in range(d):
                factors = &self.matrix[i, 0]
                for r in range(count):
                    value = self.values[top + r, i]
                    for j in range(d):
                        products[r * d + j] = multiply_add(value, factors[j], products[r * d + j])
            memcpy(&self.values[top, 0], products, count * d * sizeof(double))
            top += count
        return 0
