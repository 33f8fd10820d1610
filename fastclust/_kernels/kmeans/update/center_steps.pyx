"""Steps over the clusters that find the next centres."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport LANES64, f64v, load64, splat64, total64
from ...core.tile cimport ABSOLUTES, SQUARES, Norm
from ...distances.centers cimport dense_rdist
from ...rows.row_reader cimport normalize

import numpy as np

# On round clusters d / (d - 1) times Weiszfeld's step is best, but with momentum it must stay below 4 / 3.
cdef double LONGEST_STEP = 1.3


cdef inline double dot(const double* a, const double* b, Py_ssize_t d) noexcept nogil:
    cdef f64v lanes = splat64(0)
    cdef Py_ssize_t j
    for j in range(d // LANES64):
        lanes += load64(a + j * LANES64) * load64(b + j * LANES64)
    cdef double total = total64(lanes)
    for j in range(d - d % LANES64, d):
        total += a[j] * b[j]
    return total


cdef inline bint to_sphere(double* point, Py_ssize_t d) noexcept nogil:
    # False for the origin. A point on the sphere keeps its bits: a mean of equal rows must cost 0, and
    # `predict` must repeat a fit.
    return fabs(dot(point, point, d) - 1) < 1e-14 or normalize(point, d)


cdef class Extrapolate(Step):
    """Writes the point `stretch` times as far from each centre as its target, at length 1 if `unit`.

    Any `stretches` give each centre its own.
    """

    cdef const double[:, ::1] centers, targets
    cdef double[:, ::1] out
    cdef const double[::1] stretches
    cdef double stretch
    cdef bint unit

    def __init__(self, centers, targets, double stretch, stretches, bint unit, out):
        self.centers, self.targets, self.stretches = centers, targets, stretches
        self.stretch, self.unit, self.out = stretch, unit, out

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, j, d = self.out.shape[1]
        cdef double stretch
        cdef const double* center
        cdef double* point
        for c in range(task.start, task.stop):
            center, point = &self.centers[c, 0], &self.out[c, 0]
            stretch = self.stretch if self.stretches is None else self.stretches[c]
            memcpy(point, &self.targets[c, 0], d * sizeof(double))
            if self.unit and not to_sphere(point, d):  # rows that cancel cost the same from every direction
                memcpy(point, center, d * sizeof(double))
            if stretch != 1:
                for j in range(d):
                    point[j] = center[j] + (point[j] - center[j]) * stretch
                if self.unit:
                    to_sphere(point, d)
        return 0


cdef class Partners(Step):
    """Finds for each centre the other with which a merger costs least, and roughly what it costs."""

    cdef const double[:, ::1] centers
    cdef const double[::1] weights
    cdef int32_t[::1] partner_view
    cdef double[::1] price_view
    cdef Norm norm
    cdef bint root
    cdef readonly object partners, prices

    def __init__(self, centers, weights, bint manhattan, bint root):
        self.centers, self.weights, self.root = centers, weights, root
        self.norm = ABSOLUTES if manhattan else SQUARES
        self.partner_view = self.partners = np.zeros(len(centers), np.int32)
        self.price_view = self.prices = np.empty(len(centers))

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t a, b, k = self.centers.shape[0], d = self.centers.shape[1]
        cdef double price, least
        for a in range(task.start, task.stop):
            least = INFINITY
            for b in range(k):
                price = dense_rdist(self.norm, &self.centers[a, 0], &self.centers[b, 0], d)
                price = sqrt(price) if self.root else price
                price *= self.weights[b] / (self.weights[a] + self.weights[b] + 1e-300)
                if price < least and b != a:
                    self.partner_view[a], least = b, price
            self.price_view[a] = least * self.weights[a]
        return 0


cdef struct Progress:
    double least_cost, least_gain
    double age  # steps since it last lost its momentum


cdef class Weiszfeld(Step):
    """Takes one step toward each geometric median, from the sums about `centers` and `pivots`.

    Plain steps creep near a row, where the cost has a kink. So the distance to the nearest row, the pivot, is
    minimised exactly, and only the others' is approximated. They also creep along a thin cluster. So they
    gather momentum, as in Nesterov's method, and lose it when they overshoot.

    The results count the clusters that may gain more than `precision` of their cost, and those that have
    made any progress.
    """

    cdef const double[:, ::1] starts
    cdef double[:, :, ::1] points
    cdef double[:, ::1] median_view, progress
    cdef const double[:] costs, denominators, pinned
    cdef const double[:, :] numerators, nearest_rows
    cdef double precision
    cdef Py_ssize_t steps
    cdef readonly object medians          # the best so far
    cdef readonly object centers, pivots  # about which the next sums are wanted

    def __init__(self, starts, double precision):
        """The first sums are about the `starts`, which are also their pivots."""
        k, d = starts.shape
        self.starts, self.precision = starts, precision
        self.median_view = self.medians = np.empty((k, d))
        self.points = self.centers, self.pivots = np.empty((2, k, d))
        self.progress = np.empty((k, sizeof(Progress) // sizeof(double)))
        self.scratch_bytes, self.results = 2 * d * sizeof(double), 2

    def step(self, sums):
        """A step over the clusters, given their `geometric.WeiszfeldSums`."""
        self.costs, self.denominators, self.pinned = sums.costs, sums.denominator, sums.pinned
        self.numerators, self.nearest_rows = sums.numerator, sums.nearest_rows
        self.steps += 1
        return self

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, j, d = self.starts.shape[1]
        cdef double* step = <double*>task.scratch
        cdef double* drift = step + d
        cdef double* median
        cdef double* center
        cdef double* pivot
        cdef Progress* progress
        cdef double cost, gain, momentum
        cdef bint overshot, unsure
        for c in range(task.start, task.stop):
            median, center, pivot = &self.median_view[c, 0], &self.points[0, c, 0], &self.points[1, c, 0]
            progress, cost = <Progress*>&self.progress[c, 0], self.costs[c]
            if self.steps == 1:
                progress[0] = Progress(INFINITY, INFINITY, 0)
                for j in range(d):
                    median[j] = center[j] = pivot[j] = self.starts[c, j]
            overshot = cost > progress.least_cost * (1 + 1e-13)
            memcpy(drift, median, d * sizeof(double))
            if not overshot:
                self.minimize(c, center, pivot, median)
            for j in range(d):
                step[j], drift[j] = median[j] - center[j], median[j] - drift[j]
            unsure = overshot or self.denominators[c] == INFINITY
            gain = INFINITY if unsure else self.denominators[c] * dot(step, step, d)
            task.result[0] += not gain <= self.precision * cost
            task.result[1] += cost < progress.least_cost or gain < progress.least_gain
            progress.least_cost = min(progress.least_cost, cost)
            progress.least_gain = min(progress.least_gain, gain)
            progress.age = 0 if unsure or dot(step, drift, d) <= 0 else progress.age + 1
            momentum = max(progress.age - 2, 0.0) / (progress.age + 1)
            for j in range(d):
                center[j], pivot[j] = median[j] + drift[j] * momentum, self.nearest_rows[c, j]
        return 0

    cdef void minimize(
        self, Py_ssize_t c, const double* center, const double* pivot, double* out
    ) noexcept nogil:
        # The step that the other rows ask for, shrunk toward the pivot by the weight that lies there.
        cdef Py_ssize_t j, d = self.starts.shape[1]
        cdef double denominator = self.denominators[c]
        if not 0 < denominator < INFINITY:  # no other rows; or the centre is on a row, the next pivot
            memcpy(out, pivot if denominator == 0 else center, d * sizeof(double))
            return
        cdef double factor = min(LONGEST_STEP, 1 + 1.0 / max(d - 1, 1)) / denominator
        for j in range(d):
            out[j] = (center[j] - pivot[j]) + self.numerators[c, j] * factor
        cdef double length = sqrt(dot(out, out, d))
        cdef double kept = max(length - self.pinned[c] * factor, 0.0) / length if length > 0 else 0
        for j in range(d):
            out[j] = pivot[j] + out[j] * kept
