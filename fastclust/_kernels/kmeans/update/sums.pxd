# The running sums of one cluster.
#
# Rows are summed as offsets from an anchor, the first row to join. That keeps the digits at any offset, is
# exact on integers, and gives the cost without a pass over the rows. Where values are missing, each column is
# summed over the rows that have it, and anchored at the first of those.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ...core.simd cimport (
    LANES64, abs64, f64v, load64, lowest64, min64, multiply_add, pick64, prefetch, splat64, store64, total64,
)
from ...core.tile cimport Real, load_wide
from .cluster_passes cimport MOST_TURNOVER


# The head of a record. Its `Columns` follow it in memory.
cdef struct Sums:
    double weight, squares
    double weight_turnover, squares_turnover  # the same, counting rows that left as positive
    int64_t count                             # rows of positive weight
    bint anchored

cdef struct Columns:
    double* anchors
    double* offsets  # their weighted sum
    double* weights  # these two only where values are missing
    double* counts

cdef struct Layout:
    Py_ssize_t d, padded_d  # each of the `Columns` has whole vectors
    Py_ssize_t bytes        # of a record
    bint incomplete


cdef inline Columns columns_of(Sums* sums, Layout layout) noexcept nogil:
    cdef double* first = <double*>(sums + 1)
    return Columns(first, first + layout.padded_d, first + 2 * layout.padded_d, first + 3 * layout.padded_d)


cdef inline void count_row(Sums* sums, Layout layout, double weight, double squares) noexcept nogil:
    sums.weight += weight
    sums.squares = multiply_add(weight, squares, sums.squares)
    sums.weight_turnover += abs(weight)
    sums.squares_turnover = multiply_add(abs(weight), squares, sums.squares_turnover)
    sums.count += 1 if weight > 0 else -1
    if sums.count == 0:
        memset(sums, 0, layout.bytes)


cdef inline void enter(
    Sums* sums, Layout layout, const Real* values, double weight, const Real* upcoming
) noexcept nogil:
    # A negative weight takes the row out. The `upcoming` row is fetched meanwhile.
    cdef Columns columns = columns_of(sums, layout)
    cdef f64v offsets, lanes = splat64(0), more_lanes = splat64(0)
    cdef double offset, squares = 0
    cdef Py_ssize_t j = 0, d = layout.d
    if not sums.anchored:
        for j in range(d):
            columns.anchors[j] = values[j]
        j = 0
        sums.anchored = True
    if d >= LANES64:
        while j + LANES64 <= d:
            prefetch(upcoming + j)
            offsets = load_wide(values + j) - load64(columns.anchors + j)
            store64(columns.offsets + j, load64(columns.offsets + j) + offsets * splat64(weight))
            lanes, more_lanes = more_lanes, lanes + offsets * offsets  # in turn, so that neither waits
            j += LANES64
        squares = total64(lanes + more_lanes)
    while j < d:
        offset = values[j] - columns.anchors[j]
        squares = multiply_add(offset, offset, squares)
        columns.offsets[j] = multiply_add(offset, weight, columns.offsets[j])
        j += 1
    count_row(sums, layout, weight, squares)


cdef inline void enter_present(Sums* sums, Layout layout, const double* values, double weight) noexcept nogil:
    # As `enter`, for an incomplete row that is padded with NaN.
    cdef Columns columns = columns_of(sums, layout)
    cdef f64v zero = splat64(0), one = splat64(1), lowest = splat64(-INFINITY)  # only NaN is not above it
    cdef f64v step = splat64(1 if weight > 0 else -1), unanchored = splat64(0 if sums.anchored else 1)
    cdef f64v some, present, anchors, counts, offsets, left, squares = zero
    cdef Py_ssize_t v, j
    for v in range(layout.padded_d // LANES64):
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
    count_row(sums, layout, weight, total64(squares))


cdef inline void add_sums(Sums* total, Sums* more, Layout layout) noexcept nogil:
    # `more` must have rows.
    if total.count == 0:
        memcpy(total, more, layout.bytes)
        return
    cdef Columns target = columns_of(total, layout), source = columns_of(more, layout)
    cdef f64v counts, shifts, moments, offsets, weights = splat64(more.weight)
    cdef f64v apart = splat64(0), cross = splat64(0)
    cdef Py_ssize_t v, j
    for v in range(layout.padded_d // LANES64):
        j = v * LANES64
        if layout.incomplete:
            weights, counts = load64(source.weights + j), load64(target.counts + j)
            store64(target.weights + j, load64(target.weights + j) + weights)
            store64(target.counts + j, counts + load64(source.counts + j))
            store64(
                target.anchors + j,
                pick64(splat64(0), counts, load64(target.anchors + j), load64(source.anchors + j)),
            )
        shifts, offsets = load64(source.anchors + j) - load64(target.anchors + j), load64(source.offsets + j)
        moments = weights * shifts
        apart, cross = apart + moments * shifts, cross + offsets * shifts
        store64(target.offsets + j, load64(target.offsets + j) + (offsets + moments))
    cdef double shifted = total64(apart)
    total.squares += more.squares + 2 * total64(cross) + shifted
    total.squares_turnover += more.squares_turnover + abs(more.weight_turnover / more.weight * shifted)
    total.weight += more.weight
    total.weight_turnover += more.weight_turnover
    total.count += more.count


cdef inline bint move_to_mean(Sums* sums, Layout layout, double* center, double* cost) noexcept nogil:
    # Also writes what the padded `center` cost before, and returns whether the sums are sound. A column that
    # no row has stays as it is. Equal rows give their value, and integers the rounding of a plain sum.
    cdef Columns columns = columns_of(sums, layout)
    cdef f64v zero = splat64(0), weights = splat64(sums.weight), lightest = weights
    cdef f64v anchors, offsets, shifts, errors, means, explained = zero, excess = zero
    cdef Py_ssize_t v, j
    for v in range(layout.padded_d // LANES64):
        j = v * LANES64
        if layout.incomplete:
            weights = load64(columns.weights + j)
            lightest = min64(lightest, pick64(zero, load64(columns.counts + j), weights, lightest))
        anchors, offsets = load64(columns.anchors + j), load64(columns.offsets + j)
        shifts = pick64(zero, weights, offsets / weights, zero)
        errors = (load64(center + j) - anchors) - shifts  # from the mean, which is not rounded here
        explained, excess = explained + shifts * offsets, excess + weights * errors * errors
        means = pick64(zero, abs64(offsets), (anchors * weights + offsets) / weights, anchors)
        store64(center + j, pick64(zero, weights, means, load64(center + j)))
    cdef double scatter = max(sums.squares - total64(explained), 0.0)
    cost[0] = scatter + total64(excess)
    cdef bint weights_are_sound = sums.weight_turnover - sums.weight <= MOST_TURNOVER * lowest64(lightest)
    return weights_are_sound and sums.squares_turnover <= MOST_TURNOVER * scatter
