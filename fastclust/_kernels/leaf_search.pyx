"""Two ways to rule out centres for a whole leaf of rows at once.

With few columns the leaves hang in a kd-tree, and each node drops the centres that cannot win in its box.
With more, a leaf holds rows of one cluster, and remembers by what margin each other centre lost.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from .centers cimport Centers
from .kdtree cimport MAX_DEPTH, KdTree, Node
from .leaf_scan cimport LeafScan
from .packing cimport Leaves
from .screen cimport raised, round_up
from .simd cimport LANES32, f32v, first_bit, load32, lowest32, max32, not_above32, pick32, splat32, store32
from .tile cimport ABSOLUTES, SQUARES, Norm, add_gap

import numpy as np


cdef enum:
    MIXED = -1


cdef class LeafSearch:
    """Tries every centre on every leaf."""

    cdef Leaves leaves
    cdef Centers centers
    cdef int32_t[::1] labels, placed
    cdef readonly Py_ssize_t parts

    def __init__(self, Leaves leaves, Centers centers, int32_t[::1] labels):
        self.leaves, self.centers, self.labels, self.parts = leaves, centers, labels, leaves.count
        self.placed = labels if leaves.order is None else np.empty(labels.shape[0], np.int32)
        cdef Py_ssize_t place
        with nogil:
            for place in range(0 if leaves.order is None else labels.shape[0]):
                self.placed[place] = labels[leaves.order[place]] if labels[0] >= 0 else -1

    def note_shifts(self):
        """Learn how far the centres went when they were last placed."""

    cdef Py_ssize_t list_room(self) noexcept:
        return self.centers.k

    cdef void search_part(self, LeafScan task, Py_ssize_t part, int32_t* everyone) noexcept nogil:
        task.scan(part, everyone, self.centers.k)

    def search(self, Py_ssize_t first, Py_ssize_t last):
        """Label the rows of these `parts`."""
        cdef LeafScan task = LeafScan(self.leaves, self.centers, self.labels, self.placed)
        cdef int32_t[::1] lists = np.empty(self.list_room(), np.int32)
        cdef Py_ssize_t part, c
        with nogil:
            for c in range(self.centers.k):
                lists[c] = c
            for part in range(first, last):
                self.search_part(task, part, &lists[0])
            task.flush()
        return task.effort


@cython.final
cdef class MarginSearch(LeafSearch):
    cdef float[:, ::1] margins  # no row of the leaf is nearer to the centre than to its own by less than this
    cdef float[::1] drift
    cdef uint8_t[::1] settled   # whether the leaf has been scanned, and met no tie

    def __init__(self, Leaves leaves, Centers centers, int32_t[::1] labels):
        super().__init__(leaves, centers, labels)
        self.margins = np.zeros((leaves.count, round_up(centers.k, LANES32)), np.float32)
        self.margins[:, centers.k:] = INFINITY
        self.drift = np.zeros(self.margins.shape[1], np.float32)
        self.settled = np.zeros(leaves.count, np.uint8)

    def note_shifts(self):
        cdef Py_ssize_t c
        cdef double shift
        for c in range(self.centers.k):
            shift = self.centers.shifts[c]
            self.drift[c] = raised(shift * self.leaves.scale) if shift else 0

    cdef void search_part(self, LeafScan task, Py_ssize_t leaf, int32_t* candidates) noexcept nogil:
        cdef float* margins = &self.margins[leaf, 0]
        cdef const float* drift = &self.drift[0]
        cdef Py_ssize_t v, c, count = 0, ties = task.effort.ties
        cdef f32v some, own_drift = splat32(0), zero = splat32(0)
        cdef bint stirred = not self.settled[leaf]
        cdef unsigned lanes
        # The rows' own centres are among those with no margin.
        for v in range(self.margins.shape[1] // LANES32):
            some = pick32(zero, load32(margins + v * LANES32), zero, load32(drift + v * LANES32))
            own_drift = max32(own_drift, some)
        own_drift = splat32(-lowest32(-own_drift))
        for v in range(self.margins.shape[1] // LANES32):
            some = load32(margins + v * LANES32) * splat32(1 - 2.0 ** -20)
            some -= load32(drift + v * LANES32) + own_drift
            store32(margins + v * LANES32, some)
            lanes = not_above32(some, zero)
            while lanes:
                c = v * LANES32 + first_bit(lanes)
                candidates[count] = c
                count += 1
                stirred |= drift[c] > 0
                lanes &= lanes - 1
        if not self.settled[leaf] or (stirred and count > 1):
            task.scan(leaf, candidates, count)
            task.find_margins(candidates, count, margins)
            self.settled[leaf] = task.effort.ties == ties


cdef inline bint loses_everywhere(
    Norm norm, const double* center, const double* leader, const double* box, Py_ssize_t d, double extent
) noexcept nogil:
    # In each column the leader's lead is monotone, so it is least at the side of the box toward the centre.
    cdef double to_center = 0, to_leader = 0, corner
    cdef Py_ssize_t j
    for j in range(d):
        corner = box[j + d * (center[j] > leader[j])]
        to_center = add_gap(norm, to_center, corner - center[j])
        to_leader = add_gap(norm, to_leader, corner - leader[j])
    return to_center - to_leader > 1e-13 * (to_center + extent)  # more than any row's gaps are rounded


cdef inline Py_ssize_t filter_box(
    Norm norm, Py_ssize_t d, Centers centers, const double* box, int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # Writes the candidates that may win in the box after the given ones, and counts them.
    cdef Py_ssize_t place, j, kept = 0
    cdef const double* center
    cdef const double* leader = NULL
    cdef double total, least = INFINITY, extent = 0
    for j in range(d):
        extent = add_gap(norm, extent, box[d + j] - box[j])
    for place in range(count):
        center, total = centers.values + candidates[place] * d, 0
        for j in range(d):
            total = add_gap(norm, total, box[j] + box[d + j] - 2 * center[j])
        leader = center if total < least else leader
        least = min(least, total)
    for place in range(count):
        candidates[count + kept] = candidates[place]
        kept += not loses_everywhere(norm, centers.values + candidates[place] * d, leader, box, d, extent)
    return kept


@cython.final
cdef class TreeSearch(LeafSearch):
    """The leaves are the tree's. A part is the subtree under one of the `roots`."""

    cdef KdTree tree
    cdef const int32_t[::1] roots, leaf_numbers
    cdef int32_t[::1] owners  # the label of all a node's rows, or MIXED; an ancestor's overrides it

    def __init__(self, Leaves leaves, Centers centers, int32_t[::1] labels, KdTree tree, roots, leaf_numbers):
        super().__init__(leaves, centers, labels)
        self.tree, self.roots, self.leaf_numbers, self.parts = tree, roots, leaf_numbers, len(roots)
        self.owners = np.full(tree.n_nodes, MIXED, np.int32)

    cdef Py_ssize_t list_room(self) noexcept:
        return self.centers.k * (MAX_DEPTH + 1)

    cdef void search_part(self, LeafScan task, Py_ssize_t part, int32_t* everyone) noexcept nogil:
        self.visit(task, self.roots[part], everyone, self.centers.k)

    cdef void visit(self, LeafScan task, Py_ssize_t node, int32_t* given, Py_ssize_t count) noexcept nogil:
        cdef Node span = self.tree.node_at[node]
        cdef Py_ssize_t d = self.centers.d
        cdef const double* box = self.tree.box_at + 2 * d * node
        cdef int32_t* owners = &self.owners[0]
        cdef int32_t* kept = given + count
        if self.centers.norm == ABSOLUTES:
            count = filter_box(ABSOLUTES, d, self.centers, box, given, count)
        elif d == 2:  # a constant unrolls the loops
            count = filter_box(SQUARES, 2, self.centers, box, given, count)
        elif d == 3:
            count = filter_box(SQUARES, 3, self.centers, box, given, count)
        else:
            count = filter_box(SQUARES, d, self.centers, box, given, count)
        if count == 1:
            if owners[node] != kept[0]:
                task.fill(span.start, span.stop, kept[0])
        elif span.right == 0:
            task.scan(self.leaf_numbers[node], kept, count)
        else:
            if owners[node] != MIXED:
                owners[node + 1] = owners[span.right] = owners[node]
            self.visit(task, node + 1, kept, count)
            self.visit(task, span.right, kept, count)
        owners[node] = kept[0] if count == 1 else MIXED
