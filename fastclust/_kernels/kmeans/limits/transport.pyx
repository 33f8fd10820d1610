"""The transportation problem of rows and clusters, by successive shortest paths among the k clusters.

Each cluster has a price, and every row lies where its cost plus the price is least. That is the cheapest
assignment within the limits once each cluster with a price above 0 is at the upper limit, each with a price
below 0 is at the lower, and the others are between.

The arc from cluster a to b is the cheapest move of one of a's rows. With the prices no arc is negative, so
Dijkstra's search finds the cheapest chain of moves from a cluster that has too much to one that has room.
Raising the prices by the distances keeps that so. When none has too much, the same search runs backward from
those that have too little. Amounts are whole numbers, so all sums are exact, and a row may move in part.

Arcs are lazy. Each starts as a lower bound, and reads rows only when a search is about to use it. It
reads its cluster's members by rising tier: at first only those whose masks name its end, and all of them once
it has passed the reach of the masks.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t, uint32_t

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, lowest64, max64, min64, not_above64, pick64, prefetch, splat64, store64,
)
from ...distances.centers cimport Centers, open_row, rdist
from ...rows.row_reader cimport RowReader, Table, prefetch_row, row_size
from ..update.members cimport Members

import numpy as np


cdef enum:
    TIERS = 256
    BATCH = 32  # members that an arc reads at a time
    MASKED_BATCH = 128  # and those whose masks it looks at
    FORWARD = 1
    BACKWARD = -1
    TASK_WORK = 20_000_000  # values that one run of the step reads, roughly


cdef struct Move:
    double extra  # what it adds to the row's cost
    Py_ssize_t row


cdef struct Arc:
    Move* heap  # of the rows that it has read, some of which may have left
    Py_ssize_t size
    int32_t next_member, tier  # the first member that it has not read
    int32_t last_arrival
    bint past_reach


# Some or all of a row that has moved. Pieces are numbered from 1, and 0 ends a list.
cdef struct Piece:
    double amount
    int32_t row, cluster
    int32_t next_of_row, earlier_arrival


cdef void* with_room(void* items, Py_ssize_t size, size_t item_bytes) except NULL nogil:
    # For one more. An array that grows only through this needs no record of its capacity.
    if items == NULL or (size >= 16 and size & (size - 1) == 0):
        items = PyMem_RawRealloc(items, max(2 * size, 16) * item_bytes)
        if items == NULL:
            with gil:
                raise MemoryError("no memory is left to meet the size limits; widen them, or use fewer rows")
    return items


cdef inline int push(Arc* arc, Move move) except -1 nogil:
    cdef Py_ssize_t place = arc.size
    arc.heap = <Move*>with_room(arc.heap, arc.size, sizeof(Move))
    arc.size += 1
    while place and move.extra < arc.heap[(place - 1) // 2].extra:
        arc.heap[place] = arc.heap[(place - 1) // 2]
        place = (place - 1) // 2
    arc.heap[place] = move
    return 0


cdef inline void pop(Arc* arc) noexcept nogil:
    arc.size -= 1
    cdef Move last = arc.heap[arc.size]
    cdef Py_ssize_t place = 0, child = 1
    while child < arc.size:
        child += arc.heap[child + 1].extra < arc.heap[child].extra
        if last.extra <= arc.heap[child].extra:
            break
        arc.heap[place] = arc.heap[child]
        place, child = child, 2 * child + 1
    arc.heap[place] = last


cdef inline double least_extra(const Arc* arc) noexcept nogil:
    return arc.heap[0].extra if arc.size else INFINITY


@cython.final
cdef class Arcs(Step):
    """Where the rows are, and the cheapest move from each cluster to each other.

    First run it as a step over the clusters, which sorts their members.
    """

    cdef RowReader reader
    cdef Centers centers
    cdef bint root
    cdef const double[::1] amounts, tier_floors, first_prices
    cdef Py_ssize_t stride
    cdef const uint8_t[::1] tiers
    cdef const uint32_t[::1] masks
    cdef double reach
    cdef Members unsorted
    cdef int32_t[::1] members, ends  # the rows by their first labels and then by tier, and each tier's end
    cdef double[:, :] bounds         # on each arc, from below
    cdef double[:, ::1] first_bounds
    cdef int32_t[:, ::1] numbers     # of the arcs that have been used, from 1
    cdef int32_t[::1] first_piece    # of each row
    cdef int32_t[::1] last_arrival   # in each cluster
    cdef Arc* arcs
    cdef Piece* pieces
    cdef Py_ssize_t arc_count, piece_count, work
    cdef double[::1] scratch

    def __init__(self, reader, Centers centers, root, amounts, search, prices, members, stride):
        """From a `PricedSearch` at these prices.

        Only each `stride`-th row moves, and counts as that many. `members` lists them.
        """
        cdef Py_ssize_t k = centers.k
        self.reader, self.centers, self.root, self.amounts = reader, centers, root, amounts
        self.first_prices, self.stride = prices.copy(), stride
        self.tiers, self.tier_floors, self.first_bounds = search.tiers, search.tier_floors(), search.bounds()
        self.bounds = self.first_bounds.copy()
        self.masks, self.reach, self.unsorted = search.masks, search.reach, members
        self.members, self.ends = np.empty_like(self.unsorted.order), np.zeros(k * TIERS, np.int32)
        self.numbers, self.last_arrival = np.zeros((k, k), np.int32), np.zeros(k, np.int32)
        self.first_piece, self.scratch = np.zeros(len(self.tiers), np.int32), np.empty(centers.d)
        self.arc_count = self.piece_count = 1

    def __dealloc__(self):
        for number in range(1, self.arc_count):
            PyMem_RawFree(self.arcs[number].heap)
        PyMem_RawFree(self.arcs)
        PyMem_RawFree(self.pieces)

    def moved_pieces(self):
        """The row, cluster, amount and cost of each piece of the rows that have moved."""
        cdef Piece piece
        cdef double[:, ::1] found = np.empty((self.piece_count - 1, 4))
        cdef Py_ssize_t number, count = 0
        with nogil:
            for number in range(1, self.piece_count):
                piece = self.pieces[number]
                if piece.amount > 0:
                    found[count, 0], found[count, 1], found[count, 2] = piece.row, piece.cluster, piece.amount
                    found[count, 3] = self.cost(piece.row, piece.cluster)
                    count += 1
        return found.base[:count]

    cdef int run(self, Task* task) except -1 nogil:
        cdef const int32_t* order = &self.unsorted.order[0]
        cdef int32_t* ends
        cdef Py_ssize_t c, place, i, tier, total
        for c in range(task.start, task.stop):
            ends, total = &self.ends[c * TIERS], self.unsorted.starts[c]
            for place in range(self.unsorted.starts[c], self.unsorted.starts[c + 1]):
                ends[self.tiers[order[place] * self.stride]] += 1
            for tier in range(TIERS):
                ends[tier], total = total, total + ends[tier]
            for place in range(self.unsorted.starts[c], self.unsorted.starts[c + 1]):
                i = order[place] * self.stride
                self.members[ends[self.tiers[i]]] = i
                ends[self.tiers[i]] += 1
        return 0

    cdef inline double cost(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef double apart = rdist(self.centers, c, table, i, open_row(table, i, &self.scratch[0]))
        self.work += 30 + row_size(table, i)
        return sqrt(apart) if self.root else apart

    cdef inline Piece* piece_in(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        cdef int32_t number = self.first_piece[i]
        while number and not (self.pieces[number].cluster == c and self.pieces[number].amount > 0):
            number = self.pieces[number].next_of_row
        return &self.pieces[number] if number else NULL

    cdef inline double amount_in(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        # A row without pieces must be asked only about its own cluster.
        if not self.first_piece[i]:
            return self.stride * (1 if self.amounts is None else self.amounts[i])
        cdef Piece* piece = self.piece_in(i, c)
        return piece.amount if piece else 0

    cdef int add_piece(self, Py_ssize_t i, Py_ssize_t c, double amount) except -1 nogil:
        self.pieces = <Piece*>with_room(self.pieces, self.piece_count, sizeof(Piece))
        self.pieces[self.piece_count] = Piece(amount, i, c, self.first_piece[i], self.last_arrival[c])
        self.first_piece[i] = self.piece_count
        self.piece_count += 1
        return 0

    cdef inline int read(self, Arc* arc, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        if self.amount_in(i, a) > 0:
            push(arc, Move(self.cost(i, b) - self.cost(i, a), i))
        return 0

    cdef int tighten(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        # Raises the bound of an arc and returns True, or else finds the move that attains it.
        if not self.numbers[a, b]:
            self.arcs = <Arc*>with_room(self.arcs, self.arc_count, sizeof(Arc))
            self.arcs[self.arc_count] = Arc(NULL, 0, self.unsorted.starts[a], 0, 0, False)
            self.numbers[a, b] = self.arc_count
            self.arc_count += 1
        cdef Arc* arc = &self.arcs[self.numbers[a, b]]
        cdef Py_ssize_t number = self.last_arrival[a]
        while arc.size and self.amount_in(arc.heap[0].row, a) == 0:
            pop(arc)
        while number != arc.last_arrival:
            self.read(arc, self.pieces[number].row, a, b)
            number = self.pieces[number].earlier_arrival
        arc.last_arrival = self.last_arrival[a]
        cdef double old = self.bounds[a, b], unread = self.bound_unread(arc, a, b)
        while unread < least_extra(arc) and unread <= old:
            self.read_members(arc, a, b)
            unread = self.bound_unread(arc, a, b)
        self.bounds[a, b] = min(least_extra(arc), unread)
        return self.bounds[a, b] > old

    cdef inline double next_floor(self, Arc* arc, Py_ssize_t a) noexcept nogil:
        cdef const int32_t* ends = &self.ends[a * TIERS]
        if arc.next_member == ends[TIERS - 1]:
            return INFINITY
        while ends[arc.tier] <= arc.next_member:
            arc.tier += 1
        return self.tier_floors[arc.tier]

    cdef inline double bound_unread(self, Arc* arc, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        # The least that a move adds, among the first members of a that the arc has not read.
        cdef double floor = self.next_floor(arc, a)
        floor = max(floor, self.reach) if arc.past_reach else min(floor, self.reach)
        return max(floor + (self.first_prices[a] - self.first_prices[b]), self.first_bounds[a, b])

    cdef int read_members(self, Arc* arc, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        if not arc.past_reach and self.next_floor(arc, a) >= self.reach:
            arc.past_reach, arc.next_member, arc.tier = True, self.unsorted.starts[a], 0
        cdef int32_t[MASKED_BATCH] rows
        cdef Py_ssize_t place, count = 0, size = BATCH if arc.past_reach else MASKED_BATCH
        cdef Py_ssize_t stop = min(arc.next_member + size, self.unsorted.starts[a + 1])
        for place in range(arc.next_member, stop):
            rows[count] = self.members[place]
            count += arc.past_reach | self.masks[rows[count]] >> b % 32 & 1
        for place in range(count):
            prefetch_row(&self.reader.table, rows[place])
            prefetch(&self.first_piece[rows[place]])
        for place in range(count):
            self.read(arc, rows[place], a, b)
        arc.next_member = stop
        self.work += size
        return 0

    cdef inline Move cheapest(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        # Of an arc that is exact.
        return self.arcs[self.numbers[a, b]].heap[0]

    cdef int move(self, Move move, Py_ssize_t a, Py_ssize_t b, double amount) except -1 nogil:
        cdef Py_ssize_t c, i = move.row
        if not self.first_piece[i]:
            self.add_piece(i, a, self.amount_in(i, a))
        self.piece_in(i, a).amount -= amount
        cdef Piece* there = self.piece_in(i, b)
        if there:
            there.amount += amount
            return 0
        self.add_piece(i, b, amount)
        self.last_arrival[b] = self.first_piece[i]
        # Going on to c adds what going there from a would, less what this move has added. So most arcs
        # out of b can keep their bounds.
        cdef double own = self.cost(i, b)
        for c in range(self.centers.k):
            if self.bounds[a, c] - move.extra < self.bounds[b, c]:
                self.bounds[b, c] = min(self.bounds[b, c], self.cost(i, c) - own)
        return 0


@cython.final
cdef class Transport(Step):
    """A step of one item, which changes `prices` and `loads`. Run it until its result is 0.

    It relieves the clusters that have too much or, if it runs `backward`, those that have too little.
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

    cdef int run(self, Task* task) except -1 nogil:
        # The clusters take turns, so that none fills the room that lies nearer to another.
        self.arcs.work = 0
        while self.idle < self.k and self.arcs.work < TASK_WORK:
            self.source, self.idle = (self.source + 1) % self.k, self.idle + 1
            if self.room(self.source) < 0 and self.relieve_source():
                self.idle = 0
        task.result[0] = self.idle < self.k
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
        # Moves as much as it can along the path between the source and `end`.
        cdef Py_ssize_t hop, hops = 0, last_row = -1
        cdef double amount = min(-self.room(self.source), self.room(end))
        cdef Move move
        self.path[0] = end
        while self.path[hops] != self.source:
            self.path[hops + 1] = <int32_t>self.parents[self.path[hops]]
            hops += 1
        # The rows flow from `giver[0]` to `giver[step]`, and so on.
        cdef const int32_t* giver = &self.path[hops if self.sign == FORWARD else 0]
        cdef Py_ssize_t step = -self.sign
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
