"""The three orders in which clusters merge, whatever finds their nearest neighbours.

Any method may merge the closest pair of all. A reducible one may merge any two clusters that are each other's
nearest: all such pairs at once in a round, or those at the end of a chain of nearest neighbours.
"""

from libc.math cimport INFINITY

from ..core.dispatcher cimport Method as StepMethod, bind
from ..rows.flags cimport flagged
from ..rows.pages cimport touch
from .clusters cimport is_reducible, merge_of

import numpy as np


cdef enum:
    SAMPLED_KEYS = 256
    ARITY = 4  # of the heap
    AHEAD = 4  # entries between the two stages of `expect`


cdef class MergeLoop:
    """Cluster i goes on from cluster `chosen[i]` of `earlier`. Without that it is row `chosen[i]`, or i."""

    def __init__(self, Clusters clusters, pool, MergeLoop earlier=None, chosen=None):
        cdef Py_ssize_t n = clusters.n
        cdef double[::1] room = np.empty(4 * n + 8)
        cdef Py_ssize_t skip = -<size_t>&room[0] % 64 // 8  # no state lies across two cache lines
        cdef uint8_t[::1] roles = np.empty(n, np.uint8)
        states = room.base[skip : skip + 4 * n].reshape(n, 4)
        self.state, self.keys, self.nearest = <State*>&room[skip], states[:, 0], states.view(np.int32)[:, 4]
        self.clusters, self.pool, self.roles, self.role = clusters, pool, roles.base, &roles[0]
        self.n, self.count, self.ceiling, self.earlier, self.chosen = n, n, INFINITY, earlier, chosen
        self.heir, self.leaders = numbers = np.empty((2, n), np.int32)
        self.scratch = np.empty(clusters.scratch_size)
        if earlier is None:
            self.pairs, self.heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
            touch((room.base, numbers, self.pairs.base, self.heights.base), pool)
        else:
            touch((room.base, numbers), pool)
            self.pairs, self.heights, self.now = earlier.pairs, earlier.heights, earlier.now
            pool.over(bind(self, <StepMethod>MergeLoop.number), n, 3)
        pool.over(bind(self, <StepMethod>MergeLoop.inherit), n, 15)
        self.earlier = self.chosen = None

    def merges(self):
        """The lowest rows of both clusters, and the cost, of each merge so far. Children come first."""
        return self.pairs.base[: self.now], self.heights.base[: self.now]

    def items(self):
        """The numbers of the clusters that are left."""
        return flagged(self.roles, self.pool)

    def key_above(self, double share, items):
        """One that about this share of the keys of these clusters are within."""
        keys = np.sort(self.keys[items[:: len(items) // SAMPLED_KEYS + 1]])
        return keys[int(share * len(keys))] if share < 1 else INFINITY

    def refresh(self, report=None):
        """Search for each stale cluster within the ceiling, on all threads. Returns how many there were."""
        step = bind(self, <StepMethod>MergeLoop.search_stale, 8 * self.clusters.scratch_size, 1)
        item_ns = 2 + self.search_ns * self.count / self.n / 2
        return self.pool.over(step, self.n, item_ns, 1, self.search_ns, report).sum()

    def merge_round(self, double least_share):
        """Merge all reciprocal pairs. False if they were fewer than this share of the clusters."""
        cdef double enough = max(least_share * self.count, 1)
        match = bind(self, <StepMethod>MergeLoop.match, 0, 3)
        cdef Py_ssize_t run, merges = 0, tied = 0
        self.runs = self.pool.over(match, self.n, 6)
        for run in range(self.runs.shape[0]):
            merges, tied = merges + <Py_ssize_t>self.runs[run, 0], tied + <Py_ssize_t>self.runs[run, 2]
        if merges < enough <= merges + tied:
            self.runs = self.pool.over(match, self.n, 6, self.n)  # as one task
        merges = 0
        for run in range(self.runs.shape[0]):
            self.runs[run, 1] -= merges
            merges += <Py_ssize_t>self.runs[run, 0]
            self.runs[run, 0] = merges
        self.clusters.expect_merges(merges, self.pool)
        step = bind(self, <StepMethod>MergeLoop.merge_matched, 8 * self.clusters.scratch_size)
        self.in_round = True
        self.clusters.has_merged |= merges > 0
        self.pool.over(step, merges, self.merge_ns, 1 if self.clusters.merges_in_parallel else self.n)
        self.in_round, self.now, self.count = False, self.now + merges, self.count - merges
        self.end_round()
        return merges >= enough

    def end_round(self):
        """What the merges of a round could not do side by side."""

    def queue(self):
        """Prepare `merge_closest` for the clusters within the ceiling."""
        items = np.flatnonzero((self.keys <= self.ceiling) & (self.roles != ABSORBED))
        keys = self.keys[items]
        order = keys.argsort()
        self.entries = entries = np.empty((len(items) + 1, 2))
        entries[:-1, 0], entries.view(np.int32)[:-1, 3] = keys[order], items[order]
        self.heaped, self.next, self.end = 0, 0, len(items)

    def merge_closest(self, double budget_ns):
        """Merge the closest pair again and again, until none is queued or the budget is spent."""
        cdef Outcome outcome = PAUSED
        self.spent_ns = 0
        with nogil:
            while outcome == PAUSED and self.spent_ns < budget_ns:
                outcome = <Outcome>take_closest(self) if self.count > 1 and feed(self) else DONE
        return outcome

    def merge_along_chains(self, double budget_ns):
        """The same tree as `merge_closest` for a reducible method, from at most three searches a merge."""
        cdef Outcome outcome = PAUSED
        if self.chained == 0:
            self.chain = np.empty(self.n, np.int32)
        self.spent_ns = 0
        with nogil:
            while outcome == PAUSED and self.spent_ns < budget_ns:
                outcome = <Outcome>follow_chain(self) if self.count > 1 else DONE
        return outcome

    cdef int search(self, Py_ssize_t i, double limit, double* scratch) except -1 nogil:
        raise NotImplementedError

    cdef bint can_merge(self, Py_ssize_t i) noexcept nogil:
        return True

    cdef void before_merge(self, Py_ssize_t i, Py_ssize_t j, Py_ssize_t number) noexcept nogil:
        pass

    cdef void note_merge(self, const Merge* merge, double* scratch) noexcept nogil:
        pass

    cdef void expect(self, Py_ssize_t i, int stage) noexcept nogil:
        # The turn of cluster i nears, in stages 0 and 1, so its data may be fetched from memory.
        pass

    cdef int number(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.earlier.heir[self.chosen[i]] = i
        return 0

    cdef int inherit(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.role[i] = FREE
            if self.earlier is None:
                self.state[i] = State(0, 0, UNKNOWN, 0, 0, i if self.chosen is None else self.chosen[i])
                continue
            self.state[i] = self.earlier.state[self.chosen[i]]
            if is_stale(self.earlier.state, self.chosen[i]):
                self.state[i].nearest = UNKNOWN
            else:
                self.state[i].nearest = self.earlier.heir[self.state[i].nearest]
        return 0

    cdef int search_stale(self, Task* task) except -1 nogil:
        cdef const State* state = self.state
        cdef Py_ssize_t i, searches = 0
        if task.index == 0 and self.spent is not None:
            with gil:
                self.spent = None
        for i in range(task.start, task.stop):
            if self.role[i] == ABSORBED or state[i].nearest == UNLISTED:
                continue
            if state[i].key <= self.ceiling and is_stale(state, i):
                self.search(i, INFINITY, <double*>task.scratch)
                searches += 1
        task.result[0] = searches
        return 0

    cdef int match(self, Task* task) except -1 nogil:
        # Among ties a cluster's nearest may name another. Such a pair is matched if one task has both.
        cdef const State* state = self.state
        cdef uint8_t* role = self.role
        cdef int32_t* leaders = &self.leaders[task.start]
        cdef Py_ssize_t i, j, matched = 0, tied = 0
        for i in range(task.start, task.stop):
            if role[i] != ABSORBED:
                role[i], j = FREE, state[i].nearest
                if j >= 0 and state[j].nearest == i and not (is_stale(state, i) or is_stale(state, j)):
                    role[i], leaders[matched] = MATCHED, i
                    matched += i < j
        for i in range(task.start, task.stop):
            j = state[i].nearest
            if role[i] == FREE and j >= 0 and state[i].key <= state[j].key and not is_stale(state, i):
                if not task.start <= j < task.stop:
                    tied += 1
                elif role[j] == FREE:
                    role[i], role[j], leaders[matched] = MATCHED, MATCHED, i
                    matched += 1
        task.result[0], task.result[1], task.result[2] = matched, task.start, tied
        return 0

    cdef int merge_matched(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r, at, end, run = 0
        for r in range(task.start, task.stop):
            while r >= self.runs[run, 0]:
                run += 1
            at, end = r + <Py_ssize_t>self.runs[run, 1], min(<Py_ssize_t>self.runs[run, 0], task.stop)
            if r + 2 * AHEAD < end:
                self.expect(self.leaders[at + 2 * AHEAD], 0)
                self.expect(self.leaders[at + AHEAD], 1)
            merge(self, self.leaders[at], self.now + r, <double*>task.scratch)
        return 0


cdef Py_ssize_t merge(MergeLoop loop, Py_ssize_t i, Py_ssize_t number, double* scratch) noexcept nogil:
    # Makes merge `number`, of i and its nearest, and returns the one that is kept.
    cdef State* state = loop.state
    cdef Py_ssize_t j = state[i].nearest
    cdef double cost = state[i].key, height = max(cost, 0)
    cdef int32_t low = min(state[i].row, state[j].row), high = max(state[i].row, state[j].row)
    if j > i if loop.keeps_later else loop.clusters.moments_of[j].weight > loop.clusters.moments_of[i].weight:
        i, j = j, i
    if is_reducible(loop.clusters.method):  # rounding must not put a parent below its child
        height = max(cost, state[i].height, state[j].height)
    loop.before_merge(i, j, number)
    loop.pairs[number, 0], loop.pairs[number, 1], loop.heights[number] = low, high, height
    state[i] = State(cost if is_reducible(loop.clusters.method) else 0, height, UNKNOWN, 0, number + 1, low)
    state[j].key, state[j].nearest, state[j].born = INFINITY, UNKNOWN, NEVER
    loop.role[j], loop.heir[j] = ABSORBED, i
    cdef Merge made = merge_of(loop.clusters, i, j, cost)
    loop.clusters.absorb(&made, scratch)
    loop.note_merge(&made, scratch)
    return i


cdef inline Py_ssize_t merge_alone(MergeLoop loop, Py_ssize_t i) noexcept nogil:
    # Returns the one that is kept, or -1 if the merge must wait.
    if not (loop.can_merge(i) and loop.can_merge(loop.state[i].nearest)):
        return -1
    loop.clusters.has_merged = True
    loop.now += 1
    loop.count -= 1
    loop.spent_ns += loop.merge_ns
    return merge(loop, i, loop.now - 1, &loop.scratch[0])


cdef inline int search_alone(MergeLoop loop, Py_ssize_t i) except -1 nogil:
    loop.spent_ns += loop.search_ns
    return PAUSED if loop.search(i, loop.ceiling, &loop.scratch[0]) else WAITING


cdef int follow_chain(MergeLoop loop) except -1 nogil:
    # Keys fall along a chain, so it ends whatever ties do. Only rounding could make it longer than n.
    cdef const State* state = loop.state
    if loop.chained == 0 or loop.chained == loop.n:
        while loop.role[loop.first_left] == ABSORBED:
            loop.first_left += 1
        loop.chain[0], loop.chained = loop.first_left, 1
    cdef Py_ssize_t i = loop.chain[loop.chained - 1], j = state[i].nearest
    if loop.role[i] == ABSORBED:
        loop.chained -= 1
    elif is_stale(state, i):
        return search_alone(loop, i)
    elif state[i].key <= state[j].key:
        if merge_alone(loop, i) < 0:
            return WAITING
        loop.chained -= 1
    elif is_stale(state, j):
        return search_alone(loop, j)
    else:
        loop.chain[loop.chained] = j
        loop.chained += 1
    return PAUSED


cdef inline int take_closest(MergeLoop loop) except -1 nogil:
    # Merges the top of the heap, or searches for it if it is stale, or drops an entry that is out of date.
    cdef const State* state = loop.state
    cdef Entry* heap = <Entry*>&loop.entries[0, 0]
    cdef Py_ssize_t i = heap[0].item
    cdef int outcome = PAUSED
    if is_current(loop, heap[0]):
        if not is_stale(state, i):
            i = merge_alone(loop, i)
            if i < 0:
                return WAITING
        if loop.count > 1:
            outcome = search_alone(loop, i)
        if state[i].key <= loop.ceiling:
            sink(heap, loop.heaped, Entry(state[i].key, state[i].row, i))
            return outcome
    loop.heaped -= 1
    sink(heap, loop.heaped, heap[loop.heaped])
    return outcome


cdef inline bint is_current(MergeLoop loop, Entry entry) noexcept nogil:
    return loop.state[entry.item].born != NEVER and loop.state[entry.item].key == entry.key


cdef inline Py_ssize_t feed(MergeLoop loop) noexcept nogil:
    # Moves sorted entries into the heap until its top is the least of all, and returns its size.
    cdef Entry* entries = <Entry*>&loop.entries[0, 0]
    cdef Entry entry
    cdef Py_ssize_t stage
    while loop.next < loop.end and not (loop.heaped and entries[0].key < entries[loop.next].key):
        for stage in range(2):
            loop.expect(entries[min(loop.next + (2 - stage) * AHEAD, loop.end - 1)].item, stage)
        entry = entries[loop.next]
        loop.next += 1
        if is_current(loop, entry):
            rise(entries, loop.heaped, Entry(entry.key, loop.state[entry.item].row, entry.item))
            loop.heaped += 1
    return loop.heaped


cdef inline bint is_before(Entry a, Entry b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.row < b.row))


cdef inline Py_ssize_t earlier_of(const Entry* heap, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return a + is_before(heap[b], heap[a]) * (b - a)


cdef inline void rise(Entry* heap, Py_ssize_t at, Entry entry) noexcept nogil:
    while at and is_before(entry, heap[(at - 1) // ARITY]):
        heap[at], at = heap[(at - 1) // ARITY], (at - 1) // ARITY
    heap[at] = entry


cdef inline void sink(Entry* heap, Py_ssize_t size, Entry entry) noexcept nogil:
    # In place of the top.
    cdef Py_ssize_t at = 0, first = 1, last = size - 1, least
    while first <= last:
        least = earlier_of(
            heap, earlier_of(heap, first, min(first + 1, last)),
            earlier_of(heap, min(first + 2, last), min(first + 3, last)),
        )
        if not is_before(heap[least], entry):
            break
        heap[at] = heap[least]
        at, first = least, ARITY * least + 1
    heap[at] = entry
