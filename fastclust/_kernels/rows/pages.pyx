"""Has the system supply the memory of large new arrays, a huge page for each task.

The short tasks of a step that fills an array all start in the same huge page, and each thread clears it.
And where a step reaches only one new page, all threads wait for the one that does.
"""

cimport cython
from libc.stdint cimport uint8_t

from ..core.dispatcher cimport Step, Task

import numpy as np


cdef enum:
    SMALL_PAGE = 1 << 12
    HUGE_PAGE = 1 << 21

cdef double HUGE_PAGE_NS = 150e3


cpdef touch(tuple arrays, pool):
    """The arrays are contiguous, and hold zeros or nothing yet."""
    cdef uint8_t[::1] memory
    cdef size_t start, end
    cdef list pieces = []
    for array in arrays:
        if array.nbytes >= HUGE_PAGE:
            memory = array.reshape(-1).view(np.uint8)
            start = <size_t>&memory[0]
            end = start + memory.shape[0]
            while start < end:
                pieces.append((start, min(start - start % HUGE_PAGE + HUGE_PAGE, end)))
                start += HUGE_PAGE - start % HUGE_PAGE
    if pieces:
        pool.over(Touch(np.array(pieces, np.uintp)), len(pieces), HUGE_PAGE_NS)


@cython.final
cdef class Touch(Step):
    cdef const size_t[:, ::1] pieces  # the addresses at which each starts and ends

    def __init__(self, pieces):
        self.pieces = pieces

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t piece
        cdef size_t at
        for piece in range(task.start, task.stop):
            at = self.pieces[piece, 0]
            while at < self.pieces[piece, 1]:
                (<uint8_t*>at)[0] = 0
                at += SMALL_PAGE
        return 0
