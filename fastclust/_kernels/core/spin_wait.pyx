"""Keeps a thread awake between two steps of a call, since waking it takes as long as a short task."""

cimport cython
from cpython.time cimport time
from libc.math cimport fabs

# No longer than waking takes, since on a busy machine the ringer may need this very CPU.
cdef double LONGEST_WAIT_SECONDS = 50e-6
# The ringer still holds the GIL, and asking for it too soon would put this thread to sleep after all.
cdef double GRACE_SECONDS = 4e-6


@cython.final
cdef class SpinWait:
    """Only a hint that a queue has news: nothing is wrong if a ring is missed."""

    cdef volatile size_t rings

    def ring(self):
        self.rings += 1

    def wait(self):
        """Return after the next ring, or soon without one."""
        cdef size_t heard = self.rings
        cdef double start = time()
        with nogil:
            while self.rings == heard and fabs(time() - start) < LONGEST_WAIT_SECONDS:
                pass
            start = time()
            while fabs(time() - start) < GRACE_SECONDS:
                pass
