"""A central row for each cluster, by successive halving: ever fewer candidates meet ever more drawn rows.

All clusters go through a round together. A round's work is about proportional to a cluster's size, so it is
cut into a piece for each PIECE_ROWS members. The pieces share out the candidates or, once those are few, the
rows that they meet. In a cluster's last round its medoid joins the candidates, and they meet all its rows.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memmove, memset

from ..core.dispatcher cimport Method, Task, bind
from ..distances.source cimport Source
from ..kmeans.update.members cimport Members
from .blocks cimport SIDE, block_bytes, measure

import numpy as np


cdef enum:
    PIECE_ROWS = 512
    GROUP = 32  # candidates that stay in one piece, since they share the reading of the rows

cdef enum Stage:
    FIRST
    THINNED
    LAST
    DONE

cdef struct Cluster:
    Stage stage
    Py_ssize_t size, pieces, first_piece
    const int32_t* members
    int64_t* candidates  # ascending items, but for the medoid
    Py_ssize_t count
    int64_t* drawn       # the items that they meet, unless the round is the last
    Py_ssize_t draws
    double* costs        # of the candidates: a row of them from each piece, if those share out the rows


cdef inline Py_ssize_t row_shards(const Cluster* cluster) noexcept nogil:
    return cluster.pieces if cluster.count <= PIECE_ROWS else 1


cdef inline Py_ssize_t first_candidate(const Cluster* cluster, Py_ssize_t piece) noexcept nogil:
    return min((cluster.count + GROUP - 1) // GROUP * piece // cluster.pieces * GROUP, cluster.count)


cdef void sink(double* heap, Py_ssize_t size, Py_ssize_t place, double value) noexcept nogil:
    cdef Py_ssize_t child = 2 * place + 1
    while child < size:
        child += child + 1 < size and heap[child + 1] > heap[child]
        if value >= heap[child]:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = value


cdef void keep_cheapest(Cluster* cluster, Py_ssize_t kept, double* heap) noexcept nogil:
    # They keep their order, and ties go to the first. The heap has the least costs, largest on top.
    cdef const double* costs = cluster.costs
    cdef Py_ssize_t c, ties = 0, count = 0
    memcpy(heap, costs, 8 * kept)
    for c in reversed(range(kept // 2)):
        sink(heap, kept, c, heap[c])
    for c in range(kept, cluster.count):
        if costs[c] < heap[0]:
            sink(heap, kept, 0, costs[c])
    for c in range(kept):
        ties += heap[c] == heap[0]
    for c in range(cluster.count):
        cluster.candidates[count] = cluster.candidates[c]
        count += costs[c] < heap[0] or (costs[c] == heap[0] and ties > 0)
        ties -= costs[c] == heap[0]
    cluster.count = count


@cython.final
cdef class Halving:
    """Changes `medoids` in place. Run `draw`, `score` and `thin` in turn, until `draw` finds no work."""

    cdef Source source
    cdef const int64_t[::1] items
    cdef const double[::1] weights, offsets
    cdef int64_t[::1] medoids
    cdef Py_ssize_t thinning, finalists
    cdef double rounding
    cdef Cluster* clusters
    cdef const int32_t[::1] owners  # the cluster of each piece
    cdef tuple memory
    cdef readonly Py_ssize_t pieces

    def __init__(self, Source source, items, weights, Members members, medoids):
        """`members` lists places among the `items`."""
        cdef Py_ssize_t c, slot, k = members.k
        cdef char[::1] clusters = np.zeros(k * sizeof(Cluster), np.int8)
        cdef int64_t[:, ::1] lists = np.empty((2, len(items) + k), np.int64)
        cdef double[::1] costs = np.empty(len(items) + k)
        cdef Cluster* cluster
        self.source, self.items, self.weights, self.medoids = source, items, weights, medoids
        self.clusters, self.memory = <Cluster*>&clusters[0], (members, clusters, lists, costs)
        for c in range(k):
            cluster, slot = &self.clusters[c], members.starts[c] + c  # with room for the medoid
            cluster.size = members.starts[c + 1] - members.starts[c]
            cluster.members = &members.order[0] + members.starts[c]
            cluster.candidates, cluster.drawn, cluster.costs = &lists[0, slot], &lists[1, slot], &costs[slot]
            cluster.pieces, cluster.first_piece = max(cluster.size // PIECE_ROWS, 1), self.pieces
            cluster.stage = FIRST if cluster.size > 1 else DONE
            self.pieces += cluster.pieces
        self.owners = np.arange(k, dtype=np.int32).repeat([self.clusters[c].pieces for c in range(k)])

    def draw(self, offsets, Py_ssize_t finalists):
        """A step over the clusters, whose result is the number of pairs that are to be scored.

        Each cluster's weight is cut into equal strata, and a row is drawn at each one's offset, in [0, 1).
        Its round is the last if it has no more rows than strata, or no more candidates than `finalists`.
        """
        self.offsets, self.finalists = offsets, finalists
        return bind(self, <Method>Halving.draw_clusters, 0, 1)

    def score(self):
        """A step over the `pieces`."""
        return bind(self, <Method>Halving.score_pieces, block_bytes(self.source))

    def thin(self, Py_ssize_t thinning, double rounding):
        """A step over the clusters, which keeps one candidate in so many, or in a last round the best.

        Costs that differ by less than the share `rounding` then count as equal, and the medoid wins a tie.
        """
        self.thinning, self.rounding = thinning, rounding
        return bind(self, <Method>Halving.thin_clusters)

    cdef int draw_clusters(self, Task* task) except -1 nogil:
        cdef Cluster* cluster
        cdef Py_ssize_t c, place
        for c in range(task.start, task.stop):
            cluster = &self.clusters[c]
            if cluster.stage == DONE:
                continue
            if cluster.stage == FIRST:
                for place in range(cluster.size):
                    cluster.candidates[place] = self.items[cluster.members[place]]
                cluster.stage, cluster.count = THINNED, cluster.size
            if self.offsets.shape[0] < cluster.size and cluster.count > self.finalists:
                self.draw_rows(cluster)
            else:
                memmove(cluster.candidates + 1, cluster.candidates, 8 * cluster.count)
                cluster.candidates[0] = self.medoids[c]
                cluster.stage, cluster.count, cluster.draws = LAST, cluster.count + 1, cluster.size
            task.result[0] += <double>cluster.count * cluster.draws
        return 0

    cdef void draw_rows(self, Cluster* cluster) noexcept nogil:
        cdef Py_ssize_t draw, place
        cdef double total = 0, depth = self.weights[cluster.members[0]], wanted
        for place in range(cluster.size):
            total += self.weights[cluster.members[place]]
        cluster.draws, place = self.offsets.shape[0], 0
        for draw in range(cluster.draws):
            wanted = (draw + self.offsets[draw]) * (total / cluster.draws)
            while depth < wanted and place + 1 < cluster.size:
                place += 1
                depth += self.weights[cluster.members[place]]
            cluster.drawn[draw] = self.items[cluster.members[place]]

    cdef int score_pieces(self, Task* task) except -1 nogil:
        cdef const Cluster* cluster
        cdef Py_ssize_t number, piece, shard, first, stop
        for number in range(task.start, task.stop):
            cluster = &self.clusters[self.owners[number]]
            piece = number - cluster.first_piece
            if cluster.stage == DONE:
                continue
            if row_shards(cluster) > 1:
                shard, first, stop = piece, 0, cluster.count
            else:
                shard, first, stop = 0, first_candidate(cluster, piece), first_candidate(cluster, piece + 1)
            while first < stop:
                self.add_up(cluster, shard, first, min(stop - first, <Py_ssize_t>SIDE), <double*>task.scratch)
                first += SIDE
        return 0

    cdef int add_up(
        self, const Cluster* cluster, Py_ssize_t shard, Py_ssize_t first, Py_ssize_t count, double* distances
    ) except -1 nogil:
        # The costs of some candidates, over one shard of the rows that they meet.
        cdef int64_t[SIDE] rows
        cdef double[SIDE] weights, costs
        cdef Py_ssize_t r, c, height, top = cluster.draws * shard // row_shards(cluster)
        cdef Py_ssize_t bottom = cluster.draws * (shard + 1) // row_shards(cluster)
        memset(costs, 0, 8 * count)
        while top < bottom:
            height = min(bottom - top, <Py_ssize_t>SIDE)
            for r in range(height):
                if cluster.stage == LAST:
                    rows[r] = self.items[cluster.members[top + r]]
                    weights[r] = self.weights[cluster.members[top + r]]
                else:
                    rows[r], weights[r] = cluster.drawn[top + r], 1
            measure(self.source, rows, height, cluster.candidates + first, count, distances)
            for r in range(height):
                for c in range(count):
                    costs[c] += weights[r] * distances[r * SIDE + c]
            top += SIDE
        memcpy(cluster.costs + shard * cluster.count + first, costs, 8 * count)
        return 0

    cdef int thin_clusters(self, Task* task) except -1 nogil:
        cdef Cluster* cluster
        cdef Py_ssize_t c, shard, place, kept
        for c in range(task.start, task.stop):
            cluster = &self.clusters[c]
            if cluster.stage == DONE:
                continue
            for shard in range(1, row_shards(cluster)):
                for place in range(cluster.count):
                    cluster.costs[place] += cluster.costs[shard * cluster.count + place]
            if cluster.stage == LAST:
                self.medoids[c], cluster.stage = self.winner(cluster), DONE
            else:
                kept = max(cluster.count // self.thinning, self.finalists)
                keep_cheapest(cluster, kept, <double*>cluster.drawn)  # The drawn rows are spent.
        return 0

    cdef int64_t winner(self, const Cluster* cluster) noexcept nogil:
        cdef Py_ssize_t place
        cdef double least = INFINITY
        for place in range(cluster.count):
            least = min(least, cluster.costs[place])
        place = 0
        while cluster.costs[place] > least * (1 + self.rounding):
            place += 1
        return cluster.candidates[place]
