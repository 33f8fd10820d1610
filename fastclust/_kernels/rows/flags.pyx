"""`numpy.flatnonzero` of bytes, on all threads."""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from ..core.dispatcher cimport Method, Task, bind

import numpy as np


cdef double FLAG_NS = 1


cpdef flagged(const uint8_t[::1] flags, pool):
    """The places of the flags that are not 0."""
    cdef Places places = Places()
    cdef Py_ssize_t task, total = 0
    places.flags = flags
    places.ends = pool.over(bind(places, <Method>Places.count, 0, 1), flags.shape[0], FLAG_NS)
    for task in range(places.ends.shape[0]):
        total += <Py_ssize_t>places.ends[task, 0]
        places.ends[task, 0] = total
    places.found = found = np.empty(total, np.int64)
    pool.over(bind(places, <Method>Places.write), flags.shape[0], FLAG_NS)  # in the same tasks
    return found


@cython.final
cdef class Places:
    cdef const uint8_t[::1] flags
    cdef double[:, ::1] ends  # of each task's places
    cdef int64_t[::1] found

    cdef int count(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(task.start, task.stop):
            count += self.flags[i] != 0
        task.result[0] = count
        return 0

    cdef int write(self, Task* task) except -1 nogil:
        cdef Py_ssize_t at = <Py_ssize_t>self.ends[task.index - 1, 0] if task.index else 0
        cdef Py_ssize_t i = task.start, end = <Py_ssize_t>self.ends[task.index, 0]
        if at == end:
            return 0
        cdef const uint8_t* flags = &self.flags[0]
        cdef int64_t* found = &self.found[0]
        while at < end:
            found[at] = i
            at += flags[i] != 0
            i += 1
        return 0
