"""Keeps a thread awake between two steps of a call, since waking it can take longer than a step's task."""

cimport cython
from cpython.time cimport time
from libc.math cimport fabs


cdef extern from "cpu.h" nogil:
    void give_way()

cdef double LONGEST_WAIT_SECONDS = 300e-6
# The ringer still holds the GIL, and asking for it too soon would put this thread to sleep after all.
cdef double GRACE_SECONDS = 4e-6


@cython.final
cdef class Bell:
    """Only a hint that a queue has news: nothing is wrong if a ring is missed."""

    cdef volatile size_t rings

    def ring(self):
        self.rings += 1

    def wait(self):
        """Return after the next ring, or soon without one. Any thread that has work gets the CPU first."""
        cdef size_t heard = self.rings
        cdef double start = time()
        with nogil:
            while self.rings == heard and fabs(time() - start) < LONGEST_WAIT_SECONDS:
                give_way()
            start = time()
            while fabs(time() - start) < GRACE_SECONDS:
                pass
