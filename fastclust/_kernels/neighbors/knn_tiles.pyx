"""Fills lists of neighbours by comparing many items with many."""

cimport cython
from cpython.pythread cimport PyThread_allocate_lock, PyThread_type_lock
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memset

from ..core.atomics cimport load_shared, spin_pause
from ..core.dispatcher cimport Method, Step, Task, bind
from ..core.simd cimport LANES64, abs64, f64v, first_bit, load64, max64, not_above64, pick64, splat64, store64
from ..core.tile cimport PANEL64
from ..distances.source cimport Block, Source
from .knn_lists cimport NeighborLists, clear, offer, with_cores


cdef extern from "pythread.h" nogil:
    bint PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interruptible)

cdef enum:
    SPINS = 200           # for a list, before a nap
    NAP_MICROSECONDS = 50
    MOST_OTHERS = 2040  # in one block of exact distances
    MOST_GROUPS = 256
    NEAREST_GROUPS = 4  # are met by a query that has no limit
    NEAR_QUERIES = 64   # meet the same groups

LONGEST_BLOCK, GROUP_LIMIT = MOST_QUERIES, MOST_GROUPS

# Is never released, so to wait for it is to sleep, on any system and without the GIL.
cdef PyThread_type_lock never_free = PyThread_allocate_lock()
if never_free == NULL:
    raise MemoryError
PyThread_acquire_lock_timed(never_free, 0, False)


cdef void await_list(const Lists* lists, Py_ssize_t i) noexcept nogil:
    # A list is held for nanoseconds, unless its holder has lost its CPU. Then that needs this one.
    cdef Py_ssize_t _
    for _ in range(SPINS):
        if load_shared(<int64_t*>lists.radius + i) != LOCKED:
            return
        spin_pause()
    PyThread_acquire_lock_timed(never_free, NAP_MICROSECONDS, False)


cdef class Comparer:
    cdef Py_ssize_t compare(self, const Pairs* pairs, void* scratch) except -1 nogil:
        return 0


@cython.final
cdef class Tiles:
    """The steps of one search for `queries`. In a tile, a run of them meets a block of others.

    Tiles may run in any order and side by side, since no list depends on the order of its offers.
    """

    cdef Comparer comparer
    cdef Pairs pairs
    cdef const int64_t[::1] queries, others, starts
    cdef const int32_t[::1] group_labels
    cdef const double[::1] limits
    cdef Py_ssize_t run, runs, stretch
    cdef object owners

    def __init__(
        self, Comparer comparer, NeighborLists lists, const int32_t[::1] labels, queries,
        const int32_t[::1] groups=None, double[:, ::1] floors=None,
    ):
        self.comparer, self.queries, self.owners = comparer, queries, (lists, labels, groups, floors)
        self.pairs.lists, self.pairs.labels = &lists.lists, &labels[0]
        if floors is not None:
            self.pairs.groups, self.pairs.floors, self.pairs.n_groups = &groups[0], &floors[0, 0], len(floors)

    def clear(self):
        """The step over queries that empties their lists."""
        return bind(self, <Method>Tiles.clear_lists)

    def among(self, starts, Py_ssize_t run):
        """The step in which the blocks of queries between `starts` meet, and its number of tiles.

        There is a power of two of blocks, and none is longer than the first. In round r block i meets block
        `i ^ r`, so near blocks meet early, and tiles that follow each other share no list.
        """
        cdef Py_ssize_t blocks = len(starts) - 1
        self.starts, self.run = starts, run
        self.runs = (self.starts[1] + run - 1) // run
        step = bind(self, <Method>Tiles.compare_blocks, self.comparer.scratch_bytes)
        return step, blocks * (blocks + 1) // 2 * self.runs

    def against(self, others, Py_ssize_t run, Py_ssize_t stretch, bint trial=False):
        """The step in which the queries meet `others`, a `stretch` at a time, and its number of tiles.

        A `trial` changes no list. Its results count the pairs that a filter has to score again.
        """
        self.others, self.run, self.stretch, self.pairs.trial = others, run, stretch, trial
        self.runs = (self.queries.shape[0] + run - 1) // run
        step = bind(self, <Method>Tiles.compare_others, self.comparer.scratch_bytes, trial)
        return step, (len(others) + stretch - 1) // stretch * self.runs

    def near(self, members, starts, group_labels, limits):
        """The step over queries in which each meets the groups whose floor is within its limit.

        The `members` of each group lie between `starts`. A group's label is -1 unless they all share one.
        """
        self.others, self.starts, self.group_labels, self.limits = members, starts, group_labels, limits
        return bind(self, <Method>Tiles.compare_near, self.comparer.scratch_bytes)

    cdef int clear_lists(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r
        for r in range(task.start, task.stop):
            clear(self.pairs.lists, self.queries[r])
        return 0

    cdef int compare_blocks(self, Task* task) except -1 nogil:
        cdef Pairs pairs = self.pairs
        cdef const int64_t* starts = &self.starts[0]
        cdef Py_ssize_t tile, round, at, i, j, first, low_bits, meetings, blocks = self.starts.shape[0] - 1
        for tile in range(task.start, task.stop):
            round, meetings = 0, blocks
            if tile >= blocks * self.runs:
                meetings = blocks // 2
                round = tile // (meetings * self.runs) - 1
            at, low_bits = tile % (meetings * self.runs), 0
            while 2 * low_bits + 1 < round:
                low_bits = 2 * low_bits + 1
            i = at % meetings
            if round:  # block i lacks its highest bit, so it comes first, as given distances are best read
                i = (i & ~low_bits) << 1 | i & low_bits
            j, first, pairs.mutual = i ^ round, starts[i] + at // meetings * self.run, round > 0
            if first < starts[i + 1] and starts[j] < starts[j + 1]:
                pairs.queries, pairs.n_queries = &self.queries[first], min(starts[i + 1] - first, self.run)
                pairs.others, pairs.n_others = &self.queries[starts[j]], starts[j + 1] - starts[j]
                self.comparer.compare(&pairs, task.scratch)
        return 0

    cdef int compare_others(self, Task* task) except -1 nogil:
        cdef Pairs pairs = self.pairs
        cdef Py_ssize_t tile, top, left, rescored
        for tile in range(task.start, task.stop):
            top, left = tile % self.runs * self.run, tile // self.runs * self.stretch
            pairs.queries, pairs.n_queries = &self.queries[top], min(self.queries.shape[0] - top, self.run)
            pairs.others, pairs.n_others = &self.others[left], min(self.others.shape[0] - left, self.stretch)
            rescored = self.comparer.compare(&pairs, task.scratch)
            if pairs.trial:
                task.result[0] += rescored
        return 0

    cdef int compare_near(self, Task* task) except -1 nogil:
        cdef Pairs pairs = self.pairs
        cdef bint[MOST_GROUPS + 1] wanted
        cdef Py_ssize_t r, i, group, first, start = task.start
        cdef double floor = 0
        pairs.floors = NULL
        while start < task.stop:
            pairs.queries, pairs.n_queries = &self.queries[start], min(task.stop - start, NEAR_QUERIES)
            memset(wanted, 0, sizeof(wanted))
            for r in range(start, start + pairs.n_queries):
                if r == start or not self.is_like_the_last(r):
                    self.want_groups(self.queries[r], self.limits[r], wanted)
            first = 0
            for group in range(pairs.n_groups + 1):
                if not wanted[group]:
                    pairs.n_others = self.starts[group] - self.starts[first] if first < group else 0
                    if pairs.n_others:
                        pairs.others = &self.others[self.starts[first]]
                        self.comparer.compare(&pairs, task.scratch)
                    first = group + 1
            for r in range(start, start + pairs.n_queries):
                i = self.queries[r]
                if r == start or not self.is_like_the_last(r):
                    floor = self.lowest_floor(i, -1, wanted)
                pairs.lists.radius[i] = min(pairs.lists.radius[i], floor)
            start += NEAR_QUERIES
        return 0

    cdef inline bint is_like_the_last(self, Py_ssize_t r) noexcept nogil:
        cdef Py_ssize_t i = self.queries[r], j = self.queries[r - 1]
        return self.pairs.groups[i] == self.pairs.groups[j] and self.pairs.labels[i] == self.pairs.labels[j]

    cdef void want_groups(self, Py_ssize_t i, double limit, bint* wanted) noexcept nogil:
        cdef const double* floors = self.pairs.floors + self.pairs.groups[i] * self.pairs.n_groups
        cdef Py_ssize_t group, _
        if limit == INFINITY:
            limit = -1
            for _ in range(NEAREST_GROUPS):
                limit = self.lowest_floor(i, limit, NULL)
        for group in range(self.pairs.n_groups):
            wanted[group] |= (floors[group] <= limit) & (self.group_labels[group] != self.pairs.labels[i])

    cdef double lowest_floor(self, Py_ssize_t i, double above, const bint* met) noexcept nogil:
        # Of the groups that hold another label than that of i.
        cdef const double* floors = self.pairs.floors + self.pairs.groups[i] * self.pairs.n_groups
        cdef double lowest = INFINITY
        cdef Py_ssize_t group
        for group in range(self.pairs.n_groups):
            if above < floors[group] < lowest and self.group_labels[group] != self.pairs.labels[i]:
                lowest = lowest if met != NULL and met[group] else floors[group]
        return lowest


# What `ExactComparer` knows of the items on each side of a block. The distances follow it.
cdef struct Margins:
    # For each other: the greatest key that its list takes, or -1; its label; and its core.
    double[MOST_OTHERS + LANES64] limits, labels, cores
    # The least rank among the items that come after each.
    int32_t[MOST_OTHERS] after_other
    int32_t[MOST_QUERIES] after_query


@cython.final
cdef class ExactComparer(Comparer):
    """Lists the distances of any source, which is asked for blocks of this height and width."""

    cdef Source source
    cdef Py_ssize_t height, width

    def __init__(self, Source source, Py_ssize_t height, Py_ssize_t width):
        self.source, self.height, self.width = source, height, min(width, MOST_OTHERS)
        self.pair_ns = source.pair_ns + 0.3
        self.scratch_bytes = sizeof(Margins) + 8 * (height * (self.width + LANES64) + source.scratch_size)

    cdef Py_ssize_t compare(self, const Pairs* pairs, void* scratch) except -1 nogil:
        cdef const Lists* lists = pairs.lists
        cdef Margins* margins = <Margins*>scratch
        cdef double* out = <double*>(margins + 1)
        cdef Py_ssize_t top, left = 0, r, c, j, stride = self.width + LANES64
        cdef Block block = Block(NULL, 0, NULL, 0, out, stride, out + self.height * stride, False)
        cdef int32_t shared
        least_later_ranks(lists, pairs.queries, pairs.n_queries, margins.after_query)
        while left < pairs.n_others:
            block.others, block.n_others = pairs.others + left, min(self.width, pairs.n_others - left)
            least_later_ranks(lists, block.others, block.n_others, margins.after_other)
            for c in range(block.n_others):
                j = block.others[c]
                margins.labels[c] = pairs.labels[j]
                margins.limits[c] = shared_radius(lists, j) if pairs.mutual else -1
                margins.cores[c] = 0 if lists.cores == NULL else lists.cores[j]
            shared, top = shared_label(pairs.labels, block.others, block.n_others), 0
            while top < pairs.n_queries:
                block.rows, block.n_rows = pairs.queries + top, min(self.height, pairs.n_queries - top)
                if shared < 0 or shared != shared_label(pairs.labels, block.rows, block.n_rows):
                    self.source.fill(&block)
                    for r in range(block.n_rows):
                        offer_line(pairs, &block, r, margins, margins.after_query[top + r])
                top += self.height
            left += self.width
        return 0


cdef inline int32_t shared_label(
    const int32_t* labels, const int64_t* items, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(1, count):
        if labels[items[at]] != labels[items[0]]:
            return -1
    return labels[items[0]]


cdef void least_later_ranks(
    const Lists* lists, const int64_t* items, Py_ssize_t count, int32_t* out
) noexcept nogil:
    cdef int32_t least = INT32_MAX
    cdef Py_ssize_t at
    for at in reversed(range(count)):
        out[at], least = least, min(least, lists.rank[items[at]])


cdef inline double take(
    const Lists* lists, Py_ssize_t i, double key, int32_t j, int32_t later
) noexcept nogil:
    # Offers j, and returns the greatest key worth offering after it, when no rank below `later` is to come.
    # Without that, rows whose distances mostly tie would have each pair looked at.
    cdef double radius = shared_radius(lists, i)
    if key > radius:
        return radius
    cdef Last last = shared_offer(lists, i, key, j)
    return nextafter(key, -INFINITY) if key == last.key and later > lists.rank[last.item] else last.key


cdef void offer_line(
    const Pairs* pairs, const Block* block, Py_ssize_t r, Margins* margins, int32_t later_rows
) noexcept nogil:
    cdef const Lists* lists = pairs.lists
    cdef double* keys = block.out + r * block.stride
    cdef Py_ssize_t i = block.rows[r], step, left, c
    cdef f64v limit, own = splat64(shared_radius(lists, i)), label = splat64(pairs.labels[i])
    cdef unsigned hits
    if lists.cores != NULL:
        for c in range(block.n_others):
            keys[c] = max(keys[c], margins.cores[c], lists.cores[i])
    store64(keys + block.n_others, splat64(0))
    for step in range((block.n_others + LANES64 - 1) // LANES64):
        left = step * LANES64
        limit = max64(own, load64(margins.limits + left))
        limit = pick64(abs64(load64(margins.labels + left) - label), splat64(0.5), splat64(-1), limit)
        hits = not_above64(load64(keys + left), limit)
        while hits:
            c = left + first_bit(hits)
            hits &= hits - 1
            if c >= block.n_others:
                break
            own = splat64(take(lists, i, keys[c], block.others[c], margins.after_other[c]))
            if keys[c] <= margins.limits[c]:
                margins.limits[c] = take(lists, block.others[c], keys[c], i, later_rows)


@cython.final
cdef class Refinement(Step):
    """Makes each query's list of lower bounds exact: the start of its true order, as far as that is certain.

    It stops early at `needed` entries. `closest` gets the least distance seen, even if that is not certain.
    """

    cdef Source source
    cdef NeighborLists lists
    cdef const int64_t[::1] queries
    cdef double[::1] closest
    cdef Py_ssize_t needed

    def __init__(self, Source source, NeighborLists lists, queries, Py_ssize_t needed, closest):
        self.source, self.lists, self.queries, self.closest = source, lists, queries, closest
        self.needed = min(needed, lists.lists.width)
        self.scratch_bytes = 8 * (2 * lists.lists.width + source.scratch_size)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r
        for r in range(task.start, task.stop):
            self.refine(r, <double*>task.scratch)
        return 0

    cdef int refine(self, Py_ssize_t r, double* bounds) except -1 nogil:
        cdef const Lists* lists = &self.lists.lists
        cdef Py_ssize_t at, count = 0, done = 0, i = self.queries[r], width = lists.width
        cdef double* keys = lists.keys + i * width
        cdef int32_t* items = lists.items + i * width
        cdef int64_t* listed = <int64_t*>(bounds + width)
        cdef double[PANEL64] exact
        cdef Block block = Block(&self.queries[r], 1, NULL, 0, &exact[0], PANEL64, bounds + 2 * width, False)
        while count < width and items[count] >= 0:
            bounds[count], listed[count] = keys[count], items[count]
            count += 1
        # All that is not listed comes after this key and rank.
        cdef double radius = lists.radius[i]
        cdef int32_t rank = lists.rank[listed[width - 1]] if keys[width - 1] == radius < INFINITY else -1
        clear(lists, i)
        while done < count and bounds[done] <= keys[self.needed - 1]:
            block.others, block.n_others = listed + done, min(count - done, <Py_ssize_t>PANEL64)
            self.source.fill(&block)
            for at in range(block.n_others):
                offer(lists, i, with_cores(lists, exact[at], i, listed[done + at]), listed[done + at])
            done += block.n_others
        if done < count and bounds[done] <= radius:
            radius, rank = bounds[done], -1
        self.closest[r], lists.radius[i] = keys[0], radius
        for at in range(done):
            if keys[at] > radius or (keys[at] == radius and lists.rank[items[at]] > rank):
                keys[at], items[at] = INFINITY, -1
        return 0
