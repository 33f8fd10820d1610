"""Two ways to rule out centres for a whole leaf of rows at once.

With few columns the leaves are those of a kd-tree, and each box drops the centres that cannot win in it.
With more, a leaf holds rows of one cluster, and remembers by what margin each other centre lost.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from ...core.rounding cimport raised, shrinkage
from ...core.simd cimport (
    LANES32, LANES64, f32v, f64v, first_bit, highest32, load32, load64, max32, min64, not_above32,
    not_above64, pick32, pick64, splat32, splat64, store32,
)
from ...core.tile cimport ABSOLUTES, SQUARES, Norm, add_differences, round_up
from ...distances.centers cimport Centers, SearchStats
from ...filters.row_blocks cimport RowBlocks, row_at
from ...neighbors.box_tree cimport (
    FAN, FAN_BITS, MOST_LEVELS, NEST_COLUMNS, BoxNode, BoxTree, child_of, count_children, number_of,
)
from .block_argmin cimport LeafScan

import numpy as np


cdef enum:
    MIXED = -1
    DEPTHS = 16  # classes of rows in a cluster, by the lead of their centre: two for each doubling


cdef class LeafSearch:
    """Tries every centre on every leaf."""

    cdef RowBlocks leaves
    cdef Centers centers
    cdef int32_t[::1] labels, placed
    cdef readonly Py_ssize_t parts
    cdef list spare_tasks

    def __init__(self, RowBlocks leaves, Centers centers, int32_t[::1] labels, placed=None):
        """Unless the labels are all -1, reordered leaves need them `placed` in their own order."""
        self.leaves, self.centers, self.labels, self.parts = leaves, centers, labels, leaves.count
        self.spare_tasks = []
        if leaves.order is None:
            self.placed = self.labels
        else:
            self.placed = np.array(labels) if placed is None else placed

    def note_shifts(self, const double[::1] shifts):
        """Learn how far the centres went when they were last placed."""

    cdef Py_ssize_t list_room(self) noexcept:
        return self.centers.k

    cdef void search_part(self, LeafScan task, Py_ssize_t part, int32_t* everyone) noexcept nogil:
        task.scan(part, everyone, self.centers.k)

    def search(self, Py_ssize_t first, Py_ssize_t last):
        """Label the rows of these `parts`."""
        cdef LeafScan task = (
            self.spare_tasks.pop() if self.spare_tasks
            else LeafScan(self.leaves, self.centers, self.labels, self.placed, self.list_room())
        )
        cdef Py_ssize_t part
        with nogil:
            task.begin()
            for part in range(first, last):
                self.search_part(task, part, &task.lists[0])
            task.flush()
        cdef SearchStats stats = task.stats
        self.spare_tasks.append(task)
        return stats


cdef class RunSearch(LeafSearch):
    """Also notes how deep each row lies in its cluster."""

    cdef uint16_t[::1] depths  # the top bits of its lead, in the order of the leaves

    def __init__(self, leaves, Centers centers, labels, placed=None):
        super().__init__(leaves, centers, labels, placed)
        self.depths = np.empty(len(labels), np.uint16)

    cdef void search_part(self, LeafScan task, Py_ssize_t leaf, int32_t* everyone) noexcept nogil:
        self.scan(task, leaf, everyone, self.centers.k)

    cdef void scan(self, LeafScan task, Py_ssize_t leaf, int32_t* listed, Py_ssize_t count) noexcept nogil:
        task.scan(leaf, listed, count)
        cdef uint16_t* depths = &self.depths[self.leaves.starts[leaf]]
        cdef const uint32_t* leads = <const uint32_t*>task.leads
        cdef Py_ssize_t r
        for r in range(task.size):
            depths[r] = leads[r] >> 22

    def sort(self, const int32_t[::1] label_order, int32_t[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """Write the rows at these places, and their labels, by cluster and then by depth."""
        cdef Py_ssize_t place, key, c, first = start
        sample = np.sort(self.depths[start:stop:(stop - start) // 64 + 1])
        cdef int shallowest = int(sample[len(sample) * 9 // 10]) - DEPTHS + 1
        cdef int32_t[::1] places = np.zeros(self.centers.k * DEPTHS, np.int32)
        with nogil:
            for place in range(start, stop):
                places[self.class_of(place, shallowest)] += 1
            for c in range(self.centers.k):
                for key in range(label_order[c] * DEPTHS, (label_order[c] + 1) * DEPTHS):
                    places[key], first = first, first + places[key]
            for place in range(start, stop):
                key = self.class_of(place, shallowest)
                out[0, places[key]], out[1, places[key]] = row_at(self.leaves, place), self.placed[place]
                places[key] += 1

    @cython.final
    cdef inline Py_ssize_t class_of(self, Py_ssize_t place, int shallowest) noexcept nogil:
        return self.placed[place] * DEPTHS + min(max(self.depths[place] - shallowest, 0), DEPTHS - 1)


@cython.final
cdef class MarginSearch(RunSearch):
    cdef float[:, ::1] margins  # no row of the leaf is nearer to the centre than to its own by less than this
    cdef float[::1] drift
    cdef uint8_t[::1] settled   # whether the leaf has been scanned, and met no tie

    def __init__(self, leaves, Centers centers, labels, placed=None):
        super().__init__(leaves, centers, labels, placed)
        self.margins = np.zeros((leaves.count, round_up(centers.k, LANES32)), np.float32)
        self.margins[:, centers.k:] = INFINITY
        self.drift = np.zeros(self.margins.shape[1], np.float32)
        self.settled = np.zeros(leaves.count, np.uint8)

    def note_shifts(self, const double[::1] shifts):
        cdef Py_ssize_t c
        cdef double shift
        for c in range(self.centers.k):
            shift = shifts[c]
            self.drift[c] = raised(shift * self.leaves.scale) if shift else 0

    cdef void search_part(self, LeafScan task, Py_ssize_t leaf, int32_t* candidates) noexcept nogil:
        cdef float* margins = &self.margins[leaf, 0]
        cdef const float* drift = &self.drift[0]
        cdef Py_ssize_t v, c, count = 0, ties = task.stats.ties
        cdef f32v some, own_drift = splat32(0), zero = splat32(0)
        cdef bint stirred = not self.settled[leaf]
        cdef unsigned lanes
        # The rows' own centres are among those with no margin.
        for v in range(self.margins.shape[1] // LANES32):
            some = pick32(zero, load32(margins + v * LANES32), zero, load32(drift + v * LANES32))
            own_drift = max32(own_drift, some)
        own_drift = splat32(highest32(own_drift))
        for v in range(self.margins.shape[1] // LANES32):
            some = load32(margins + v * LANES32) * splat32(shrinkage())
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
            self.scan(task, leaf, candidates, count)
            task.find_margins(candidates, count, margins)
            self.settled[leaf] = task.stats.ties == ties


cdef inline void filter_boxes(
    Norm norm, Py_ssize_t d, Centers centers, const double* boxes, int32_t* candidates, Py_ssize_t count,
    int lane,
) noexcept nogil:
    # For a vector of a nest's boxes, from this `lane`. After the candidates stands a word for each, which
    # gets a bit for each box in which it may win.
    cdef f64v[NEST_COLUMNS] low, high, leader
    cdef f64v total, value, corner, to_center, to_leader, extent = splat64(0), least = splat64(INFINITY)
    cdef const double* center
    cdef Py_ssize_t place, j
    for j in range(d):
        low[j], high[j] = load64(boxes + j * FAN + lane), load64(boxes + (d + j) * FAN + lane)
        extent, leader[j] = add_differences(norm, extent, high[j] - low[j]), splat64(0)
    for place in range(count):
        center, total = centers.values + candidates[place] * d, splat64(0)
        for j in range(d):
            total = add_differences(norm, total, (low[j] + high[j]) * splat64(0.5) - splat64(center[j]))
        for j in range(d):
            leader[j] = pick64(total, least, splat64(center[j]), leader[j])
        least = min64(least, total)
    # In each column the leader's lead is monotone, so it is least at the side of the box toward the centre.
    for place in range(count):
        center, to_center, to_leader = centers.values + candidates[place] * d, splat64(0), splat64(0)
        for j in range(d):
            value = splat64(center[j])
            corner = pick64(leader[j], value, high[j], low[j])
            to_center = add_differences(norm, to_center, corner - value)
            to_leader = add_differences(norm, to_leader, corner - leader[j])
        total = splat64(1e-13) * (to_center + extent)  # more than any row's gaps are rounded
        candidates[count + place] = (
            (candidates[count + place] if lane else 0) | not_above64(to_center - to_leader, total) << lane
        )


@cython.final
cdef class TreeSearch(LeafSearch):
    """A part is a nest of the top level."""

    cdef BoxTree nests
    cdef int32_t[::1] owners  # the label of all a leaf's rows, or MIXED

    def __init__(self, RowBlocks leaves, centers, labels, placed, BoxTree nests):
        super().__init__(leaves, centers, labels, placed)
        self.nests, self.parts, self.owners = nests, nests.parts, np.full(leaves.count, MIXED, np.int32)

    cdef Py_ssize_t list_room(self) noexcept:
        return self.centers.k * (2 * MOST_LEVELS + 1) + 1

    cdef void search_part(self, LeafScan task, Py_ssize_t part, int32_t* everyone) noexcept nogil:
        self.visit(task, BoxNode(self.nests.top, part), everyone, self.centers.k)

    cdef void visit(self, LeafScan task, BoxNode nest, int32_t* given, Py_ssize_t count) noexcept nogil:
        cdef const double* boxes = &self.nests.boxes[number_of(self.nests, nest), 0, 0, 0]
        cdef Py_ssize_t v, child, place, left, d = self.centers.d
        cdef int32_t* kept = given + 2 * count
        for v in range(FAN // LANES64):
            if self.centers.norm == ABSOLUTES:
                filter_boxes(ABSOLUTES, d, self.centers, boxes, given, count, v * LANES64)
            elif d == 2:  # a constant unrolls the loops
                filter_boxes(SQUARES, 2, self.centers, boxes, given, count, v * LANES64)
            elif d == 3:
                filter_boxes(SQUARES, 3, self.centers, boxes, given, count, v * LANES64)
            else:
                filter_boxes(SQUARES, d, self.centers, boxes, given, count, v * LANES64)
        for child in range(count_children(self.nests, nest)):
            left = 0
            for place in range(count):
                kept[left] = given[place]
                left += given[count + place] >> child & 1
            if left == 1:
                self.give(task, child_of(nest, child), kept[0])
            elif nest.level:
                self.visit(task, child_of(nest, child), kept, left)
            else:
                task.scan(child_of(nest, child).index, kept, left)
                self.owners[child_of(nest, child).index] = MIXED

    cdef inline void give(self, LeafScan task, BoxNode nest, int32_t owner) noexcept nogil:
        cdef Py_ssize_t leaf, size = 1 << FAN_BITS * (nest.level + 1)
        for leaf in range(nest.index * size, min((nest.index + 1) * size, self.leaves.count)):
            if self.owners[leaf] != owner:
                self.owners[leaf] = owner
                task.fill(leaf, owner)
