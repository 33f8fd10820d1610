"""Rows brought to a common size and mean, for the metrics that ignore those."""

from libc.math cimport fabs, frexp, ldexp

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, abs64, f64v, highest64, load64, max64, splat64, total64
from .row_reader cimport normalize


cpdef enum Transform:
    TRUTHS    # 1 for any value but 0
    LEVELED   # times the power of two that brings the largest value of the row near 1; NaN stays
    CENTERED  # leveled, less the mean of the row; none for a constant row
    SHARES    # of the sum of the row; none for a row of zeros or with a negative value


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


cdef inline double total_of(const double* row, Py_ssize_t d, const double* shares) noexcept nogil:
    cdef f64v some, totals = splat64(0)
    cdef Py_ssize_t j
    for j in range(d // LANES64):
        some = load64(row + j * LANES64)
        totals += some if shares == NULL else some * load64(shares + j * LANES64)
    cdef double total = total64(totals)
    for j in range(d - d % LANES64, d):
        total += row[j] if shares == NULL else row[j] * shares[j]
    return total


cdef inline bint center(double* row, Py_ssize_t d, const double* shares) noexcept nogil:
    cdef Py_ssize_t j, others = 0
    cdef double first = row[0]  # less the first, no offset is left to round the mean
    for j in range(d):
        row[j] -= first
        others += row[j] != 0
    cdef double mean = total_of(row, d, shares) / (d if shares == NULL else 1)
    for j in range(d):
        row[j] -= mean
    return others > 0


cdef inline bint apportion(double* row, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t j, negatives = 0
    for j in range(d):
        negatives += row[j] < 0
    level(row, d)
    cdef double total = total_of(row, d, NULL)
    for j in range(d):
        row[j] /= total
    return total > 0 and negatives == 0


cdef class RowTransform(Step):
    """Transforms the rows in place. A task gives 1 more than its first row that has no such transform, or 0.

    The `shares` of the columns in a row's mean add up to 1, or are None.
    """

    cdef Transform transform
    cdef double[:, ::1] values
    cdef const double[::1] shares
    cdef bint unit

    def __init__(self, Transform transform, values, shares, bint unit):
        self.transform, self.values, self.shares, self.unit, self.results = transform, values, shares, unit, 1

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            if not self.apply(&self.values[i, 0], self.values.shape[1]):
                task.result[0] = i + 1
                break
            if self.unit:
                normalize(&self.values[i, 0], self.values.shape[1])
        return 0

    cdef inline bint apply(self, double* row, Py_ssize_t d) noexcept nogil:
        cdef Py_ssize_t j
        if self.transform == SHARES:
            return apportion(row, d)
        if self.transform == TRUTHS:
            for j in range(d):
                row[j] = row[j] != 0
            return True
        level(row, d)
        return self.transform == LEVELED or center(row, d, NULL if self.shares is None else &self.shares[0])
