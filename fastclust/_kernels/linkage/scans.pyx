"""Lists the nearest clusters of one among all the others, as a merge at a time needs.

Lower bounds pick a first few to be measured. The least of their costs then says which others must be.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t

from ..core.dispatcher cimport Method as StepMethod, bind
from ..core.rounding cimport raised
from ..core.simd cimport LANES64, first_bit, load64, not_above64, splat64
from ..neighbors.knn_lists cimport NeighborLists, clear, offer
from .clusters cimport CENTROID, lance_williams
from .merge_loop cimport NEVER, MergeLoop
from .scan_filter cimport PANEL, keys_within

import numpy as np


cdef enum:
    GIANT_RATIO = 32        # of the weights in a merge that makes a giant
    SHARED_NS = 50_000      # of measuring, from which the threads share it
    LOOSE_SHARE = 8         # one in so many candidates take as long as a finer filter would
    SCANS_OF_PATIENCE = 16  # before the finer filter takes over

cdef double ROUNDING = 1e-12


@cython.final
cdef class Scanner:
    """`filters` make a `ScanFilter` each. The second takes over if the first leaves too many candidates."""

    def __init__(self, MergeLoop loop, NeighborLists neighbors, filters):
        self.clusters, self.state, self.pool = loop.clusters, loop.state, loop.pool
        self.lists, self.filter = neighbors.lists, filters[0]() if filters else None
        self.finer_filter = filters[1] if len(filters) > 1 else None
        self.candidates, self.costs = np.empty(loop.n, np.int64), np.empty(loop.n)
        self.distances, self.giant.item = np.empty(loop.n + LANES64), -1

    cdef int scan(self, Py_ssize_t i, Py_ssize_t now, double* scratch) except -1 nogil:
        # The list of i gets exact keys, the first of them its nearest.
        self.query = i
        clear(&self.lists, i)
        if i == self.giant.item and self.giant.scanned >= 0 and self.giant.measured < self.clusters.n - now:
            return scan_from_drift(self, scratch)
        if i != self.giant.item and self.filter is not None:
            return scan_by_filter(self, scratch)
        cdef Py_ssize_t j, count = 0
        for j in range(self.clusters.n):
            self.candidates[count] = j
            count += self.state[j].born != NEVER and j != i
        measure(self, count, scratch)
        if i == self.giant.item:
            self.giant.scanned, self.giant.measured, self.giant.drift = now, 0, 0
            self.distances[:] = INFINITY
            for j in range(count):
                self.distances[self.candidates[j]] = sqrt(self.costs[j])
        return 0

    cdef void note_merge(self, const Merge* merge) noexcept nogil:
        if self.filter is not None and self.filter.count:
            self.filter.merge(merge.kept, merge.gone)
        if self.clusters.method == CENTROID:
            follow_giant(self, merge)

    cdef void forget(self) noexcept nogil:
        # After merges that were not noted.
        if self.filter is not None:
            self.filter.count = 0

    cdef int measure_some(self, Task* task) except -1 nogil:
        return self.clusters.costs_from(
            self.query, &self.candidates[task.start], task.stop - task.start, &self.costs[task.start],
            <double*>task.scratch,
        )


cdef double measure(Scanner scanner, Py_ssize_t count, double* scratch) except -1 nogil:
    # Offers the candidates to the query's list, and returns the least cost in that.
    cdef Py_ssize_t r, i = scanner.query
    cdef double cost_ns = 3 * scanner.clusters.pair_ns
    if count * cost_ns < SHARED_NS:
        scanner.clusters.costs_from(i, &scanner.candidates[0], count, &scanner.costs[0], scratch)
    else:
        with gil:
            step = bind(scanner, <StepMethod>Scanner.measure_some, 8 * scanner.clusters.scratch_size)
            scanner.pool.over(step, count, cost_ns)
    for r in range(count):
        if scanner.costs[r] <= scanner.lists.radius[i]:
            offer(&scanner.lists, i, scanner.costs[r], scanner.candidates[r])
    return scanner.lists.keys[i * scanner.lists.width]


cdef int scan_by_filter(Scanner scanner, double* scratch) except -1 nogil:
    cdef Py_ssize_t j, i = scanner.query, count = 0
    if scanner.finer_filter is not None and scanner.excess > SCANS_OF_PATIENCE * scanner.filter.count:
        with gil:
            scanner.filter, scanner.finer_filter = scanner.finer_filter(), None
    if scanner.filter.count == 0:
        for j in range(scanner.clusters.n):
            if scanner.state[j].born != NEVER:
                scanner.filter.add(j)
    cdef float first_limit = scanner.filter.scan(i), limit = first_limit
    cdef double least = measure(scanner, keyed_between(scanner, -INFINITY, limit), scratch)
    if least > scanner.filter.unit * limit:
        limit = raised(<float>(least / scanner.filter.unit))
        count = keyed_between(scanner, first_limit, limit)
        measure(scanner, count, scratch)
    scanner.excess = max(scanner.excess + LOOSE_SHARE * count - scanner.filter.count, 0)
    scanner.lists.radius[i] = min(scanner.lists.radius[i], scanner.filter.unit * limit)
    return 0


cdef Py_ssize_t keyed_between(Scanner scanner, float low, float high) noexcept nogil:
    # Makes candidates of those whose keys are above `low`, if that is finite, and not above `high`.
    cdef Py_ssize_t panel, count = 0
    cdef uint64_t hits
    for panel in range((scanner.filter.count + PANEL - 1) // PANEL):
        hits = keys_within(scanner.filter, panel * PANEL, high)
        if hits and low > -INFINITY:
            hits &= ~keys_within(scanner.filter, panel * PANEL, low)
        while hits:
            scanner.candidates[count] = scanner.filter.item_at[panel * PANEL + first_bit(hits)]
            count += scanner.candidates[count] != scanner.query
            hits &= hits - 1
    return count


cdef void follow_giant(Scanner scanner, const Merge* merge) noexcept nogil:
    # The place where the giant was is like one more cluster, so the formula of the method gives its drift.
    cdef Giant* giant = &scanner.giant
    cdef double weight = scanner.clusters.moments_of[merge.kept].weight, to_gone
    if merge.gone == giant.item:
        giant.item = -1
    if merge.kept != giant.item and GIANT_RATIO * merge.gone_weight <= 1:
        if giant.item < 0 or weight > 2 * scanner.clusters.moments_of[giant.item].weight:
            giant.item, giant.scanned = merge.kept, -1
    if giant.item < 0 or giant.scanned < 0:
        return
    if merge.kept == giant.item:
        to_gone = scanner.distances[merge.gone] or sqrt(giant.drift) + sqrt(merge.cost)
        giant.drift = lance_williams(CENTROID, merge[0], giant.drift, to_gone * to_gone, 0)
        giant.drift, giant.latest = max(giant.drift, 0) + ROUNDING * to_gone * to_gone, merge.cost
    else:
        scanner.distances[merge.kept] = 0  # not known
    scanner.distances[merge.gone] = INFINITY


cdef int scan_from_drift(Scanner scanner, double* scratch) except -1 nogil:
    # No cluster is nearer to the giant than to where it was, less its drift.
    cdef double drift = sqrt(scanner.giant.drift), low = -1, least
    cdef double high = sqrt(scanner.giant.latest) + drift, step = drift / 4 + high / 4096 + 1e-300
    cdef Py_ssize_t v, count
    cdef unsigned hits
    while low < high:
        count = 0
        for v in range((scanner.clusters.n + LANES64 - 1) // LANES64):
            hits = not_above64(load64(&scanner.distances[v * LANES64]), splat64(high))
            while hits:
                scanner.candidates[count] = v * LANES64 + first_bit(hits)
                count += scanner.distances[scanner.candidates[count]] > low
                hits &= hits - 1
        scanner.giant.measured += count
        least, low, step = measure(scanner, count, scratch), high, 2 * step
        high = (sqrt(least) + drift) * (1 + ROUNDING) if least < INFINITY else high + step
    scanner.lists.radius[scanner.query] = min(scanner.lists.radius[scanner.query], least)
    return 0
