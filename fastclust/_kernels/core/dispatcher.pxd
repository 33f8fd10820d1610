# What a kernel needs to offer a step to `ThreadPool.over`.

cdef struct Task:
    Py_ssize_t start, stop  # the items to work on
    Py_ssize_t index        # among the tasks of the step
    void* scratch           # `scratch_bytes` of this thread's, aligned to 64, holding whatever was left there
    double* result          # `results` zeros, which become row `index` of what `over` returns


# Work on a range of items, whose tasks may run in any order and side by side. Subclass it, or use `bind`.
cdef class Step:
    cdef readonly Py_ssize_t scratch_bytes, results

    cdef int run(self, Task* task) except -1 nogil


# A method with the signature of `Step.run`.
ctypedef int (*Method)(object owner, Task* task) except -1 nogil

cdef Step bind(object owner, Method method, Py_ssize_t scratch_bytes=*, Py_ssize_t results=*)
