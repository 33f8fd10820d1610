from libc.stdint cimport int32_t, int64_t, uint8_t

from ..core.dispatcher cimport Task
from .clusters cimport Clusters, Merge


# In place of a nearest cluster.
cdef enum:
    UNKNOWN = -1
    UNLISTED = -2  # a search among candidates failed, and would fail again

cdef enum:
    NEVER = 0x7FFFFFFF  # the `born` of a cluster that has been absorbed

cdef enum Role:
    ABSORBED = 0
    FREE
    MATCHED  # in this round

cpdef enum Outcome:
    PAUSED
    WAITING  # until the caller has supplied what the cluster `wanted` lacks
    DONE

# Times count merges. Of each pair of clusters the younger has a key that is not above their cost.
# Under a reducible method both have.
cdef struct State:
    double key        # the cost of merging with `nearest`; a lower bound while that is stale
    double height     # the cost that made it
    int32_t nearest
    int32_t searched  # when `nearest` was found
    int32_t born
    int32_t row       # its lowest

cdef struct Entry:
    double key
    int32_t row, item


cdef class MergeLoop:
    cdef readonly Clusters clusters
    cdef readonly object keys, nearest  # views of the states
    cdef readonly Py_ssize_t n, count, now, wanted
    cdef public double ceiling          # clusters with greater keys are left alone
    cdef object pool, roles
    cdef State* state
    cdef uint8_t* role
    cdef int32_t[::1] heir              # the cluster that absorbed each
    cdef int64_t[:, ::1] pairs
    cdef double[::1] heights, scratch
    cdef bint in_round, keeps_later     # whether the later of two clusters absorbs the other, or the heavier
    cdef double search_ns, merge_ns, spent_ns  # estimates, never the clock
    cdef const int64_t[::1] chosen      # the clusters that a step works on
    cdef MergeLoop earlier
    cdef public object spent            # is freed by a task of the next `refresh`, while the others work
    # One of each pair of a round, in a run for each task that matched them. A run has a row in `runs`: the
    # merges of the round up to its end, and what to add to such a merge to get the place of its leader.
    cdef int32_t[::1] leaders
    cdef double[:, ::1] runs
    # The first `heaped` entries are a heap. Those from `next` to `end` wait to join it, sorted by key.
    cdef double[:, ::1] entries
    cdef Py_ssize_t heaped, next, end
    cdef int32_t[::1] chain
    cdef Py_ssize_t chained, first_left

    # What a subclass provides. `search` finds the nearest of i, or else raises its key, which it may once
    # that is above `limit`. It returns 0 if it must wait. In a round, calls for different clusters overlap.
    cdef int search(self, Py_ssize_t i, double limit, double* scratch) except -1 nogil
    cdef bint can_merge(self, Py_ssize_t i) noexcept nogil
    cdef void before_merge(self, Py_ssize_t i, Py_ssize_t j, Py_ssize_t number) noexcept nogil
    cdef void note_merge(self, const Merge* merge, double* scratch) noexcept nogil
    cdef void expect(self, Py_ssize_t i, int stage) noexcept nogil

    cdef int number(self, Task* task) except -1 nogil
    cdef int inherit(self, Task* task) except -1 nogil
    cdef int search_stale(self, Task* task) except -1 nogil
    cdef int match(self, Task* task) except -1 nogil
    cdef int merge_matched(self, Task* task) except -1 nogil


cdef inline bint is_stale(const State* state, Py_ssize_t i) noexcept nogil:
    return state[i].nearest < 0 or state[state[i].nearest].born > state[i].searched


cdef inline bint is_nearer(
    const State* state, Py_ssize_t j, double cost, Py_ssize_t nearest, double best
) noexcept nogil:
    # Ties go to the lowest row.
    return cost < best or (cost == best and (nearest < 0 or state[j].row < state[nearest].row))


cdef inline void set_nearest(MergeLoop loop, Py_ssize_t i, Py_ssize_t nearest, double key) noexcept nogil:
    cdef State* state = &loop.state[i]
    state.nearest, state.key, state.searched = nearest, key, loop.now
