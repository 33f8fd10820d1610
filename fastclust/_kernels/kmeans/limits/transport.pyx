"""The transportation problem of rows and clusters, by successive shortest paths among the k clusters.

Each cluster has a price, and every row lies where its cost plus the price is least. That is the cheapest
assignment within the limits once each cluster with a price above 0 is at the upper limit, each with a price
below 0 is at the lower, and the others are between.

The arc from cluster a to b is the cheapest move of one of a's rows. With the prices no arc is negative, so
Dijkstra's search finds the cheapest chain of moves from a cluster that has too much to one that has room.
Raising the prices by the distances keeps that so. When none has too much, the same search runs backward from
those that have too little. Amounts are whole numbers, so all sums are exact, and a row may move in part.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, lowest64, max64, min64, not_above64, pick64, splat64, store64,
)
from .arcs cimport Arcs, Move

import numpy as np


cdef enum:
    FORWARD = 1
    BACKWARD = -1
    TASK_WORK = 20_000_000  # values that one run of the step reads, roughly


@cython.final
cdef class Transport(Step):
    """A step of one item, which changes `prices` and `loads`. Run it until it is `done`.

    It relieves the clusters that have too much or, if it runs `backward`, those that have too little. Its
    result is about the number of values that it has read.
    """

    cdef Arcs arcs
    cdef Py_ssize_t k, width, source, idle
    cdef int sign                   # FORWARD or BACKWARD
    cdef double low, high
    cdef double[::1] prices, loads
    # The search. Distances are from the source, or to it if it runs backward.
    cdef double[::1] distances      # of the settled clusters
    cdef double[::1] tentative      # of the others, and infinite for the settled
    cdef double[::1] parents        # the cluster that gave each its distance
    cdef double[::1] open_prices    # times the sign, and infinite for the settled
    cdef int32_t[::1] settled, path
    cdef Py_ssize_t settled_count

    def __init__(self, Arcs arcs, prices, loads, double low, double high, bint backward):
        self.arcs, self.prices, self.loads, self.low, self.high = arcs, prices, loads, low, high
        self.k, self.width, self.results = len(prices), arcs.bounds.shape[1], 1
        self.sign = BACKWARD if backward else FORWARD
        arcs.bounds = np.asarray(arcs.bounds, order="F" if backward else "C")  # as `settle` reads them
        self.distances, self.tentative, self.parents, self.open_prices = np.full((4, self.width), INFINITY)
        self.settled, self.path = np.empty((2, self.k), np.int32)

    @property
    def done(self):
        return self.idle >= self.k

    cdef int run(self, Task* task) except -1 nogil:
        # The clusters take turns, so that none fills the room that lies nearer to another.
        self.arcs.work = 0
        while self.idle < self.k and self.arcs.work < TASK_WORK:
            self.source, self.idle = (self.source + 1) % self.k, self.idle + 1
            if self.room(self.source) < 0 and self.relieve_source():
                self.idle = 0
        task.result[0] = self.arcs.work
        return 0

    cdef inline double room(self, Py_ssize_t c) noexcept nogil:
        # How much the cluster may gain at its price, or lose if the search runs backward.
        if self.sign == FORWARD:
            return (self.low if self.prices[c] < 0 else self.high) - self.loads[c]
        return self.loads[c] - (self.high if self.prices[c] > 0 else self.low)

    cdef int relieve_source(self) except -1 nogil:
        # One search, up to a cluster with room, or until a price reaches 0, which changes a cluster's room.
        # Returns False if it can do neither, as may happen when only a sample moves.
        cdef Py_ssize_t c, freed = -1
        cdef double distance = 0, freed_at = INFINITY
        cdef Py_ssize_t deadline = self.arcs.work + TASK_WORK + self.k * self.k
        for c in range(self.k):
            self.tentative[c], self.open_prices[c] = INFINITY, self.sign * self.prices[c]
        c, self.settled_count = self.source, 0
        while self.room(c) <= 0:
            if self.sign * self.prices[c] < 0 and distance - self.sign * self.prices[c] < freed_at:
                freed, freed_at = c, distance - self.sign * self.prices[c]
            self.settle(c, distance)
            c = self.nearest()
            while self.tentative[c] < freed_at and self.tighten_to(c):
                if self.arcs.work > deadline:
                    return True  # The arcs keep what they have read, so the next try gets further.
                c = self.nearest()
            distance = self.tentative[c]
            if distance >= freed_at:
                if freed >= 0:
                    self.raise_prices(freed_at)
                    self.prices[freed] = 0
                return freed >= 0
        self.augment(c)
        self.raise_prices(distance)
        return True

    cdef void settle(self, Py_ssize_t c, double distance) noexcept nogil:
        cdef Py_ssize_t j, v
        cdef bint forward = self.sign == FORWARD
        cdef const double* bounds = &self.arcs.bounds[c, 0] if forward else &self.arcs.bounds[0, c]
        cdef f64v through, now, price = splat64(self.sign * self.prices[c])
        self.settled[self.settled_count], self.distances[c] = c, distance
        self.settled_count += 1
        self.tentative[c] = self.open_prices[c] = INFINITY
        cdef const double* open_prices = &self.open_prices[0]
        cdef double* tentative = &self.tentative[0]
        cdef double* parents = &self.parents[0]
        for v in range(self.width // LANES64):
            j = v * LANES64
            through = max64(load64(bounds + j) + (load64(open_prices + j) - price), splat64(0))
            through, now = through + splat64(distance), load64(tentative + j)
            store64(parents + j, pick64(through, now, splat64(c), load64(parents + j)))
            store64(tentative + j, min64(through, now))
        self.arcs.work += self.k

    cdef Py_ssize_t nearest(self) noexcept nogil:
        cdef const double* tentative = &self.tentative[0]
        cdef f64v least = splat64(INFINITY)
        cdef Py_ssize_t v
        for v in range(self.width // LANES64):
            least = min64(least, load64(tentative + v * LANES64))
        least, v = splat64(lowest64(least)), 0
        while not not_above64(load64(tentative + v), least):
            v += LANES64
        return v + first_bit(not_above64(load64(tentative + v), least))

    cdef int tighten_to(self, Py_ssize_t c) except -1 nogil:
        # Tightens the arc from the cluster's parent. If that lengthens it, finds the best parent again.
        cdef Py_ssize_t place, parent = <Py_ssize_t>self.parents[c]
        cdef double through
        if not (self.arcs.tighten(parent, c) if self.sign == FORWARD else self.arcs.tighten(c, parent)):
            return False
        self.tentative[c] = INFINITY
        for place in range(self.settled_count):
            parent = self.settled[place]
            through = self.arcs.bounds[parent, c] if self.sign == FORWARD else self.arcs.bounds[c, parent]
            through = max(through + self.sign * (self.prices[c] - self.prices[parent]), 0)
            if through + self.distances[parent] < self.tentative[c]:
                self.tentative[c], self.parents[c] = through + self.distances[parent], parent
        return True

    cdef void raise_prices(self, double distance) noexcept nogil:
        cdef Py_ssize_t place, c
        cdef double old, new
        for place in range(self.settled_count):
            c = self.settled[place]
            old = self.sign * self.prices[c]
            new = old + max(distance - self.distances[c], 0)
            self.prices[c] = self.sign * (min(new, 0) if old < 0 else new)  # Rounding must not pass 0.

    cdef int augment(self, Py_ssize_t end) except -1 nogil:
        # Moves rows along the path between the source and `end`, for as long as it stays as short.
        cdef Py_ssize_t hop, hops = 0
        self.path[0] = end
        while self.path[hops] != self.source:
            self.path[hops + 1] = <int32_t>self.parents[self.path[hops]]
            hops += 1
        # The rows flow from `giver[0]` to `giver[step]`, and so on.
        cdef const int32_t* giver = &self.path[hops if self.sign == FORWARD else 0]
        cdef Py_ssize_t step = -self.sign
        while True:
            self.send(giver, step, hops, min(-self.room(self.source), self.room(end)))
            if self.room(self.source) >= 0 or self.room(end) <= 0 or self.arcs.work > TASK_WORK:
                return 0
            for hop in range(hops):
                if self.arcs.tighten(giver[hop * step], giver[(hop + 1) * step]):
                    return 0

    cdef int send(self, const int32_t* giver, Py_ssize_t step, Py_ssize_t hops, double most) except -1 nogil:
        # As much as one row on each arc can carry.
        cdef Py_ssize_t hop, last_row = -1
        cdef double amount = most
        cdef Move move
        for hop in range(hops):
            move = self.arcs.cheapest(giver[hop * step], giver[(hop + 1) * step])
            if move.row != last_row:  # which brings enough of itself
                amount = min(amount, self.arcs.amount_in(move.row, giver[hop * step]))
            last_row = move.row
        for hop in range(hops):
            move = self.arcs.cheapest(giver[hop * step], giver[(hop + 1) * step])
            self.arcs.move(move, giver[hop * step], giver[(hop + 1) * step], amount)
        self.loads[giver[0]] -= amount
        self.loads[giver[hops * step]] += amount
        return 0
