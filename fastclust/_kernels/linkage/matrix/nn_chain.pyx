"""Which pair of clusters merges next, given a `Finder` of nearest neighbours."""

from cpython.time cimport time
from libc.math cimport INFINITY, fabs

from .lance_williams cimport Clusters

import numpy as np

cdef double PAUSE_SECONDS = 0.03

cpdef enum Outcome:
    GOING
    WAITING  # for what the finder wants
    DONE

cdef enum State:
    FREE
    CHAINED
    STUCK  # its nearest neighbour is unknown, or is stuck
    GONE


cdef class Finder:
    def __init__(self, Clusters clusters, items):
        self.clusters, self.items, self.n = clusters, items, len(items)

    cdef int nearest(self, Py_ssize_t position, Link* link) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int join(self, Py_ssize_t kept, Py_ssize_t dropped, double distance) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef class Order:
    cdef Finder finder

    cdef int step(self) except -1 nogil:
        with gil:
            raise NotImplementedError

    def advance(self):
        """Merge for a short while. Where it pauses has no effect on the result."""
        cdef double start = time()
        cdef int outcome = GOING, steps = 0
        with nogil:
            while outcome == GOING and (steps % 8 or fabs(time() - start) < PAUSE_SECONDS):
                steps += 1
                if self.finder.clusters.n_merges == self.finder.clusters.n - 1:
                    outcome = DONE
                else:
                    outcome = self.step()
        return outcome


cdef class Chain(Order):
    """Follows nearest neighbours until two choose each other, which a reducible method may merge at once.

    Each link is strictly shorter than the one before, so the chain ends whatever ties and rounding do.
    """

    cdef signed char[::1] states
    cdef object storage
    cdef Link* links  # each with its distance from the one before
    cdef Py_ssize_t length, first_free

    def __init__(self, Finder finder):
        self.finder, self.states = finder, np.zeros(finder.n, np.int8)
        self.storage = np.empty(finder.n * sizeof(Link), np.uint8)
        cdef unsigned char[::1] storage = self.storage
        self.links = <Link*>&storage[0]
        cdef Py_ssize_t position
        for position in range(finder.n):
            if finder.clusters.records[finder.items[position]].count == 0:
                self.states[position] = GONE

    cdef int step(self) except -1 nogil:
        cdef Link found
        if self.length == 0:
            while self.first_free < self.finder.n and self.states[self.first_free] != FREE:
                self.first_free += 1
            if self.first_free == self.finder.n:
                return DONE
            self.push(Link(self.first_free, INFINITY))
        cdef Link top = self.links[self.length - 1]
        self.finder.nearest(top.position, &found)
        if found.position == NOT_YET:
            return WAITING
        if found.position != UNKNOWN:
            if not found.distance < INFINITY:
                with gil:
                    raise ValueError("sums of distances are beyond the range of float64; scale them down")
            if found.distance >= top.distance or self.states[found.position] == CHAINED:
                return self.merge(top.position, self.links[self.length - 2].position, top.distance, 2)
            if found.distance <= 0:  # nothing is nearer, so the other need not be asked
                return self.merge(top.position, found.position, found.distance, 1)
            if self.states[found.position] == FREE:
                self.push(found)
                return GOING
        while self.length:
            self.length -= 1
            self.states[self.links[self.length].position] = STUCK
        return GOING

    cdef void push(self, Link link) noexcept nogil:
        self.links[self.length], self.states[link.position] = link, CHAINED
        self.length += 1

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double distance, Py_ssize_t chained) except -1 nogil:
        # The later position is kept, so it is still ahead of `first_free`.
        if not self.finder.join(max(a, b), min(a, b), distance):
            return WAITING
        self.states[max(a, b)], self.states[min(a, b)] = FREE, GONE
        self.length -= chained
        return GOING


cdef class ClosestFirst(Order):
    """Merges the closest pair of all, as methods that are not reducible must.

    Each cluster remembers its nearest neighbour. No pair is closer than both its `bounds`, since the younger
    of the two has seen the other. So the least bound is the next merge, unless its neighbour has changed.
    """

    cdef readonly object bounds
    cdef double[::1] bound_at
    cdef Py_ssize_t[::1] neighbors, asked, changed  # the last two count merges
    cdef Py_ssize_t begun, newest  # positions from `begun` on, and `newest`, have yet to ask

    def __init__(self, Finder finder):
        self.finder, self.newest = finder, -1
        self.bound_at = self.bounds = np.empty(finder.n)
        self.neighbors, self.changed = np.zeros(finder.n, np.intp), np.zeros(finder.n, np.intp)
        self.asked = np.empty(finder.n, np.intp)
        self.bound_at[:] = -INFINITY

    cdef int step(self) except -1 nogil:
        if self.begun < self.finder.n or self.newest >= 0:
            return self.ask(self.begun if self.newest < 0 else self.newest)
        cdef Link closest = least(&self.bound_at[0], self.finder.n)
        cdef Py_ssize_t a = closest.position, b = self.neighbors[a]
        if self.changed[b] > self.asked[a]:
            return self.ask(a)
        a, b = max(a, b), min(a, b)
        if not self.finder.join(a, b, closest.distance):
            return WAITING
        self.changed[a] = self.changed[b] = self.finder.clusters.n_merges
        self.newest, self.bound_at[b] = a, INFINITY
        return GOING

    cdef int ask(self, Py_ssize_t a) except -1 nogil:
        cdef Link found
        self.finder.nearest(a, &found)
        if found.position == NOT_YET:
            return WAITING
        self.neighbors[a], self.bound_at[a] = found.position, found.distance
        self.asked[a], self.newest = self.finder.clusters.n_merges, -1
        self.begun += a == self.begun
        return GOING
