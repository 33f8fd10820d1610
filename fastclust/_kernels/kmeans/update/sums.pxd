# The record of running sums, and its form for rows with missing values.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from ...core.simd cimport LANES64, f64v, load64, pick64, splat64, store64, total64
from .cluster_passes cimport MOST_TURNOVER, anchored_mean


# Followed in memory by the anchor and by the weighted sum of the offsets, d values each.
cdef struct Sums:
    double weight, squares
    double weight_turnover, squares_turnover  # the same, counting rows that left as positive
    int64_t count                             # rows of positive weight
    bint anchored


cdef inline double* anchor_of(Sums* sums) noexcept nogil:
    return <double*>(sums + 1)


# Where values are missing, each column is summed over the rows that have it, and anchored at the first of
# those. So two more vectors follow. All four have `size` places: d, rounded up to whole SIMD vectors.
cdef struct Columns:
    double* anchors
    double* offsets
    double* weights
    double* counts


cdef inline Columns columns_of(Sums* sums, Py_ssize_t size) noexcept nogil:
    cdef double* first = anchor_of(sums)
    return Columns(first, first + size, first + 2 * size, first + 3 * size)


cdef inline void enter_present(
    Sums* sums, const double* values, double weight, Py_ssize_t size
) noexcept nogil:
    # A negative weight takes the row out.
    cdef Columns columns = columns_of(sums, size)
    cdef f64v zero = splat64(0), one = splat64(1), lowest = splat64(-INFINITY)  # only NaN is not above it
    cdef f64v step = splat64(1 if weight > 0 else -1), unanchored = splat64(0 if sums.anchored else 1)
    cdef f64v some, present, anchors, counts, offsets, left, squares = zero
    cdef Py_ssize_t v, j
    for v in range(size // LANES64):
        j = v * LANES64
        some, anchors, counts = load64(values + j), load64(columns.anchors + j), load64(columns.counts + j)
        present = pick64(lowest, some, one, zero)
        anchors = pick64(counts, unanchored * present, some, anchors)
        offsets = pick64(lowest, some, some - anchors, zero)
        squares += offsets * offsets
        counts += step * present
        left = pick64(zero, counts, one, zero)  # a column that has no rows keeps no rounding
        store64(columns.anchors + j, anchors)
        store64(columns.counts + j, counts)
        store64(columns.weights + j, (load64(columns.weights + j) + splat64(weight) * present) * left)
        store64(columns.offsets + j, (load64(columns.offsets + j) + splat64(weight) * offsets) * left)
    sums.weight += weight
    sums.squares += weight * total64(squares)
    sums.weight_turnover += abs(weight)
    sums.squares_turnover += abs(weight) * total64(squares)
    sums.count += 1 if weight > 0 else -1
    if sums.count == 0:
        memset(sums, 0, sizeof(Sums))


cdef inline void add_present_sums(Sums* total, Sums* more, Py_ssize_t size) noexcept nogil:
    cdef Columns target = columns_of(total, size), source = columns_of(more, size)
    cdef double shift, apart = 0, cross = 0
    cdef Py_ssize_t j
    for j in range(size):
        if target.counts[j] == 0:
            target.anchors[j] = source.anchors[j]
        shift = source.anchors[j] - target.anchors[j]
        apart += source.weights[j] * shift * shift
        cross += shift * source.offsets[j]
        target.offsets[j] += source.offsets[j] + source.weights[j] * shift
        target.weights[j] += source.weights[j]
        target.counts[j] += source.counts[j]
    total.squares += more.squares + 2 * cross + apart
    total.squares_turnover += more.squares_turnover + apart
    total.weight += more.weight
    total.weight_turnover += more.weight_turnover
    total.count += more.count


cdef inline bint write_present(
    Sums* total, const double* center, Py_ssize_t d, Py_ssize_t size, double* mean, double* cost
) noexcept nogil:
    # A column that no row has keeps the centre's value. Returns whether the sums are sound.
    cdef Columns columns = columns_of(total, size)
    cdef double weight, shift, offset, excess = 0, scatter = total.squares, lightest = total.weight
    cdef Py_ssize_t j
    for j in range(d):
        mean[j], weight = center[j], columns.weights[j]
        lightest = min(lightest, weight) if columns.counts[j] else lightest
        if weight > 0:
            mean[j] = anchored_mean(columns.anchors[j], columns.offsets[j], weight, weight)
            shift = columns.offsets[j] / weight
            offset = (center[j] - columns.anchors[j]) - shift
            scatter -= shift * columns.offsets[j]
            excess += weight * offset * offset
    scatter = max(scatter, 0.0)
    cost[0] = scatter + excess
    cdef bint weights_are_sound = total.weight_turnover - total.weight <= MOST_TURNOVER * lightest
    return weights_are_sound and total.squares_turnover <= MOST_TURNOVER * scatter
