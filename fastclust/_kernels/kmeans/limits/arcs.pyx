"""The graph that transport.pyx searches: the arc from cluster a to b is the cheapest move of one of a's rows.

Arcs are lazy. Each starts as a lower bound, and reads rows only when a search is about to use it. It reads
its cluster's members by the rising tier of the move to its end: `near` if that is their second, else `far`.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memset

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport prefetch
from ...distances.centers cimport Centers, open_row, rdist
from ...rows.row_reader cimport Table, prefetch_row, row_size
from .grades cimport TIERS, Grade

import numpy as np


cdef enum:
    BATCH = 32           # members that an arc reads at a time,
    SKIMMED_BATCH = 512  # and those whose grades it looks at
    FIRST_MEMBERS = 128  # whose tiers count as one, unless they are over an eighth of the cluster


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

    def __init__(self, reader, Centers centers, root, amounts, stride, search, prices, members, grades, room):
        """From a `PricedSearch` at these prices. Only each `stride`-th row moves, and counts as that many.

        `members` lists their places. `room` has a zero for each, and then two spare int32 for each.
        """
        cdef Py_ssize_t k = centers.k
        self.reader, self.centers, self.root, self.amounts = reader, centers, root, amounts
        self.first_prices, self.stride, self.unsorted = prices.copy(), stride, members
        self.tier_floors, self.first_bounds = search.tier_floors(), search.bounds()
        self.bounds, self.scratch = self.first_bounds.copy(), np.empty(centers.d)
        self.grades, self.first_piece = grades, room
        self.members = <Member*>&self.first_piece[self.unsorted.labels.shape[0]]
        self.numbers, self.last_arrival = np.zeros((k, k), np.int32), np.zeros(k, np.int32)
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
        cdef const Grade* grades = <const Grade*>&self.grades[0]
        cdef int32_t[TIERS] ends
        cdef Py_ssize_t c, place, i, tier, total, stop
        for c in range(task.start, task.stop):
            memset(ends, 0, sizeof(ends))
            total, stop = self.unsorted.starts[c], self.unsorted.starts[c + 1]
            for place in range(total, stop):
                prefetch(&grades[order[min(place + <Py_ssize_t>BATCH, stop - 1)]])
                ends[grades[order[place]].near] += 1
            for tier in range(TIERS):
                ends[tier], total = total, total + ends[tier]
            for place in range(self.unsorted.starts[c], stop):
                prefetch(&grades[order[min(place + <Py_ssize_t>BATCH, stop - 1)]])
                i = order[place]
                self.members[ends[grades[i].near]] = Member(i, grades[i])
                ends[grades[i].near] += 1
        return 0

    cdef double cost(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        cdef const Table* table = &self.reader.table
        i *= self.stride
        cdef double apart = rdist(self.centers, c, table, i, open_row(table, i, &self.scratch[0]))
        self.work += 30 + row_size(table, i)
        return sqrt(apart) if self.root else apart

    cdef Piece* piece_in(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        cdef int32_t number = self.first_piece[i]
        while number and not (self.pieces[number].cluster == c and self.pieces[number].amount > 0):
            number = self.pieces[number].next_of_row
        return &self.pieces[number] if number else NULL

    cdef double amount_in(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil:
        # A row without pieces must be asked only about its own cluster.
        if not self.first_piece[i]:
            return self.stride * (1 if self.amounts is None else self.amounts[i * self.stride])
        cdef Piece* piece = self.piece_in(i, c)
        return piece.amount if piece else 0

    cdef int add_piece(self, Py_ssize_t i, Py_ssize_t c, double amount) except -1 nogil:
        self.pieces = <Piece*>with_room(self.pieces, self.piece_count, sizeof(Piece))
        self.pieces[self.piece_count] = Piece(amount, i, c, self.first_piece[i], self.last_arrival[c])
        self.first_piece[i] = self.piece_count
        self.piece_count += 1
        return 0

    cdef int read(self, Arc* arc, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        if self.amount_in(i, a) > 0:
            push(arc, Move(self.cost(i, b) - self.cost(i, a), i))
        return 0

    cdef int tighten(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        # Raises the bound of an arc and returns True, or else finds the move that attains it.
        cdef Py_ssize_t start = self.unsorted.starts[a]
        if not self.numbers[a, b]:
            self.arcs = <Arc*>with_room(self.arcs, self.arc_count, sizeof(Arc))
            self.arcs[self.arc_count] = Arc(NULL, 0, self.near_tier(start, a), start, TIERS, 0)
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

    cdef int32_t near_tier(self, Py_ssize_t place, Py_ssize_t a) noexcept nogil:
        return self.members[place].grade.near if place < self.unsorted.starts[a + 1] else <int32_t>TIERS

    cdef double bound_unread(self, const Arc* arc, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        # The least that a move adds, among the first members of a that the arc has not read.
        cdef double floor = self.tier_floors[arc.tier]
        return max(floor + (self.first_prices[a] - self.first_prices[b]), self.first_bounds[a, b])

    cdef int read_members(self, Arc* arc, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        cdef int32_t[BATCH] rows
        cdef Py_ssize_t start = self.unsorted.starts[a], end = self.unsorted.starts[a + 1], count = 0
        cdef Py_ssize_t place = arc.next_member, stop = min(place + <Py_ssize_t>SKIMMED_BATCH, end)
        cdef int32_t tier, lowest = arc.tier, later = arc.next_tier
        cdef int32_t top = max(lowest, self.near_tier(start + min((end - start) // 8, FIRST_MEMBERS), a))
        cdef Grade grade
        while place < stop and count < BATCH and self.members[place].grade.near <= top:
            rows[count], grade = self.members[place].row, self.members[place].grade
            tier = grade.near if grade.second == <uint16_t>b else grade.far
            count += (lowest <= tier) & (tier <= top)
            later = min(later, tier if tier > top else <int32_t>TIERS)
            place += 1
        self.work += place - arc.next_member
        arc.next_member, arc.next_tier = place, later
        if self.near_tier(place, a) > top:
            arc.tier, arc.next_member, arc.next_tier = min(later, self.near_tier(place, a)), start, TIERS
        for place in range(count):
            prefetch_row(&self.reader.table, rows[place] * self.stride)
            prefetch(&self.first_piece[rows[place]])
        for place in range(count):
            self.read(arc, rows[place], a, b)
        return 0

    cdef Move cheapest(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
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
