"""Hands the tasks of a step to threads, without the GIL.

A thread takes a task by counting `untaken` down. The calling thread describes a step before it raises that
count, and changes nothing until `unfinished` is 0. So whoever holds a task may read the description.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_RawFree, PyMem_RawMalloc
from cpython.pythread cimport (
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.time cimport perf_counter
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from .atomics cimport exchange, fetch_add, load_shared, spin_pause

import sys

import numpy as np


cdef extern from "pythread.h" nogil:
    bint PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interruptible)

# A thread stays awake between steps for about as long as waking it would take.
cdef double SPIN_SECONDS = 100e-6
# How often the calling thread looks for Ctrl-C and reports progress.
cdef double POLL_SECONDS = 0.02
cdef bint HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
cdef enum:
    FOREVER = -1
    CACHE_LINE = 64


class Cancelled(Exception):
    """Ends a step inside a task, once the step around it has failed."""


cdef class Step:
    cdef int run(self, Task* task) except -1 nogil:
        return 0


@cython.final
cdef class MethodStep(Step):
    cdef object owner
    cdef Method method

    cdef int run(self, Task* task) except -1 nogil:
        return self.method(self.owner, task)


cdef Step bind(object owner, Method method, Py_ssize_t scratch_bytes=0, Py_ssize_t results=0):
    cdef MethodStep step = MethodStep()
    step.owner, step.method, step.scratch_bytes, step.results = owner, method, scratch_bytes, results
    return step


@cython.final
cdef class PythonStep(Step):
    """Calls `function(index, start, stop)` with the GIL."""

    cdef object function

    def __init__(self, function):
        self.function = function

    cdef int run(self, Task* task) except -1 nogil:
        with gil:
            self.function(task.index, task.start, task.stop)
        return 0


@cython.final
cdef class Fill(Step):
    """Sets an array to one value. The first touch of a page is slow, so that is worth sharing."""

    cdef int32_t[::1] values
    cdef int32_t value

    def __init__(self, values, value):
        self.values, self.value = values, value

    cdef int run(self, Task* task) except -1 nogil:
        cdef int32_t value = self.value
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.values[i] = value
        return 0


# What one thread holds while it works.
cdef struct Worker:
    Py_ssize_t number  # 0 for the calling thread
    Py_ssize_t index   # of its latest task
    Py_ssize_t taken   # tasks that it has not yet taken off `unfinished`
    char* scratch
    Py_ssize_t scratch_bytes


@cython.final
cdef class Tasks:
    """`n` items of a step, cut into tasks of `length` items."""

    cdef Step step
    cdef Py_ssize_t n, length, width
    cdef readonly Py_ssize_t count
    cdef double* results  # `width` for each task

    def __cinit__(self, Step step not None, Py_ssize_t n, Py_ssize_t length):
        self.step, self.n, self.length, self.width = step, n, length, step.results
        self.count = max((n + length - 1) // length, 1)
        self.results = <double*>PyMem_Calloc(self.count * self.width, sizeof(double))
        if self.results == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.results)

    def table(self):
        """A row of results for each task."""
        cdef double[:, ::1] view
        table = np.empty((self.count, self.width))
        if self.width:
            view = table
            memcpy(&view[0, 0], self.results, self.count * self.width * sizeof(double))
        return table

    def totals(self):
        """The sum of each result, in the order of the tasks. That spends the `table`."""
        cdef Py_ssize_t place
        for place in range(self.width, self.count * self.width):
            self.results[place] += self.results[place - self.width]
        return tuple([self.results[(self.count - 1) * self.width + place] for place in range(self.width)])

    cdef int run(self, Worker* worker) except -1 nogil:
        cdef Task task
        if worker.scratch_bytes < self.step.scratch_bytes:
            PyMem_RawFree(worker.scratch)
            worker.scratch_bytes = 0
            worker.scratch = <char*>PyMem_RawMalloc(self.step.scratch_bytes + CACHE_LINE)
            if worker.scratch == NULL:
                raise MemoryError("no memory is left for a thread's buffer; try fewer threads")
            worker.scratch_bytes = self.step.scratch_bytes
        task.index = worker.index
        task.start = task.index * self.length
        task.stop = min(task.start + self.length, self.n)
        task.scratch = worker.scratch + -<size_t>worker.scratch % CACHE_LINE
        task.result = self.results + task.index * self.width
        return self.step.run(&task)

    cdef poll(self, report, Py_ssize_t tasks_done):
        PyErr_CheckSignals()
        if report is not None and self.n:
            report(min(tasks_done * self.length, self.n), self.n)


# Where a thread sleeps. Whoever changes `asleep` from 1 to 0 for it also releases `alarm`.
cdef struct Bed:
    int64_t asleep
    PyThread_type_lock alarm


cdef inline void wake(Bed* bed) noexcept nogil:
    if load_shared(&bed.asleep) and exchange(&bed.asleep, 0):
        PyThread_release_lock(bed.alarm)


@cython.final
cdef class Dispatcher:
    """Shares steps among the calling thread and those that are in `serve`, one step at a time."""

    cdef Tasks tasks
    cdef dict errors
    cdef Bed* beds
    cdef Py_ssize_t size, wanted
    cdef double spin_seconds
    cdef int64_t cancelled, closed
    cdef int64_t in_python  # a hint that some thread has gone back to Python from `run_alone`
    # Idle threads read `untaken` all the time, so it has a cache line to itself.
    cdef char before[CACHE_LINE]
    cdef int64_t untaken
    cdef char after[CACHE_LINE]
    cdef int64_t unfinished

    def __cinit__(self, Py_ssize_t size, bint spin):
        """Without `spin`, idle threads give up their CPU at once."""
        self.spin_seconds = SPIN_SECONDS if spin else 0
        self.beds = <Bed*>PyMem_Calloc(size, sizeof(Bed))
        if self.beds == NULL:
            raise MemoryError
        while self.size < size:
            self.beds[self.size].alarm = PyThread_allocate_lock()
            if self.beds[self.size].alarm == NULL:
                raise MemoryError
            PyThread_acquire_lock_timed(self.beds[self.size].alarm, 0, False)
            self.size += 1

    def __dealloc__(self):
        for number in range(self.size):
            PyThread_free_lock(self.beds[number].alarm)
        PyMem_Free(self.beds)

    @property
    def busy(self):
        return self.tasks is not None

    def run_briefly(self, Tasks tasks not None):
        """Run the only task, with the GIL held."""
        cdef Worker worker = Worker(0, 0, 0, NULL, 0)
        if load_shared(&self.cancelled):
            raise Cancelled
        try:
            tasks.run(&worker)
        finally:
            PyMem_RawFree(worker.scratch)

    def run_alone(self, Tasks tasks not None, report=None, double[::1] seconds=None):
        """Run all tasks on this thread, which may itself be in a task. `seconds` gets the time of each."""
        cdef Worker worker = Worker(0, 0, 0, NULL, 0)
        cdef double now, began, deadline
        cdef bint timed = seconds is not None
        try:
            while worker.index < tasks.count:
                if load_shared(&self.cancelled):
                    raise Cancelled
                with nogil:
                    exchange(&self.in_python, 0)
                    now = perf_counter()
                    deadline = now + POLL_SECONDS
                    while worker.index < tasks.count and now < deadline:
                        tasks.run(&worker)
                        began, now = now, perf_counter()
                        if timed:
                            seconds[worker.index] = now - began
                        worker.index += 1
                    self.await_gil()
                tasks.poll(report, worker.index)
        finally:
            PyMem_RawFree(worker.scratch)

    def run(self, Tasks tasks not None, Py_ssize_t threads, start_threads, report=None):
        """Share the tasks among `threads`, of which `start_threads(threads)` starts any that are missing.

        Of several errors, that of the first task is raised.
        """
        cdef Worker worker = Worker(0, 0, 0, NULL, 0)
        self.tasks, self.errors, self.wanted = tasks, {}, min(threads, self.size)
        exchange(&self.unfinished, tasks.count)
        exchange(&self.untaken, tasks.count)
        try:
            self.wake_children(0)
            start_threads(self.wanted)
            while not self.help_for_a_while(&worker):
                tasks.poll(report, tasks.count - self.in_hand_or_untaken())
        except BaseException:
            self.cancel()
            with nogil:  # The other threads still use the step's buffers.
                while load_shared(&self.unfinished):
                    self.rest(0, <long long>(POLL_SECONDS * 1e6))
            raise
        finally:
            PyMem_RawFree(worker.scratch)
            self.tasks = None
            exchange(&self.cancelled, 0)
        errors, self.errors = self.errors, None
        if errors:
            raise errors[min(errors)]
        tasks.poll(report, tasks.count)

    def serve(self, Py_ssize_t number):
        """Be thread `number`, from 1, until `close`."""
        cdef Worker worker = Worker(number, 0, 0, NULL, 0)
        while not load_shared(&self.closed):
            try:
                with nogil:
                    while not load_shared(&self.closed):
                        self.take_tasks(&worker)
                        self.rest(number, FOREVER)
            except BaseException as error:
                self.fail(&worker, error)
        PyMem_RawFree(worker.scratch)

    def close(self):
        exchange(&self.closed, 1)
        for number in range(1, self.size):
            wake(&self.beds[number])

    cdef void await_gil(self) noexcept nogil:
        # A thread that finds it held would sleep, and waking takes longer than the Python between two steps.
        cdef double deadline = perf_counter() + self.spin_seconds * HAS_GIL
        while (load_shared(&self.in_python) or exchange(&self.in_python, 1)) and perf_counter() < deadline:
            spin_pause()

    cdef bint help_for_a_while(self, Worker* worker) except -1:
        """The calling thread's share of the work, until it is time to poll. True once the step is over."""
        try:
            with nogil:
                self.take_tasks(worker)
                self.rest(0, <long long>(POLL_SECONDS * 1e6))
        except Exception as error:
            self.fail(worker, error)
        except BaseException:
            self.fail(worker, Cancelled())
            raise
        return not load_shared(&self.unfinished)

    cdef int take_tasks(self, Worker* worker) except -1 nogil:
        cdef double deadline = perf_counter() + POLL_SECONDS
        cdef int64_t untaken
        while worker.number or perf_counter() < deadline:
            untaken = fetch_add(&self.untaken, -1)
            if untaken <= 0:
                break
            if untaken > 1 and not worker.taken:
                self.wake_children(worker.number)
            worker.index = self.tasks.count - untaken
            worker.taken += 1
            self.tasks.run(worker)
        self.finish(worker.taken)
        worker.taken = 0
        return 0

    cdef void finish(self, int64_t count) noexcept nogil:
        if count and fetch_add(&self.unfinished, -count) == count:
            wake(&self.beds[0])

    cdef fail(self, Worker* worker, error):
        # Tasks are taken in order and those in hand go on, so the first that can fail does.
        try:
            if not isinstance(error, Cancelled):
                self.errors[worker.index] = error
        finally:
            self.cancel()
            self.finish(worker.taken)
            worker.taken = 0

    cdef void cancel(self) noexcept nogil:
        exchange(&self.cancelled, 1)
        self.finish(max(exchange(&self.untaken, 0), 0))

    cdef Py_ssize_t in_hand_or_untaken(self) noexcept nogil:
        return min(max(load_shared(&self.untaken), 0) + self.wanted, self.tasks.count)

    cdef void wake_children(self, Py_ssize_t number) noexcept nogil:
        # Threads form a binary tree, so that waking p of them takes log p rounds.
        cdef Py_ssize_t child
        for child in range(2 * number + 1, min(2 * number + 3, self.wanted)):
            wake(&self.beds[child])

    cdef bint has_news(self, Py_ssize_t number) noexcept nogil:
        if load_shared(&self.untaken) > 0:
            return True
        return load_shared(&self.closed) if number else not load_shared(&self.unfinished)

    cdef void rest(self, Py_ssize_t number, long long microseconds) noexcept nogil:
        """Spin and then sleep, until there is news for this thread or the time is up."""
        cdef Bed* bed = &self.beds[number]
        cdef double deadline = perf_counter() + self.spin_seconds
        while perf_counter() < deadline:
            if self.has_news(number):
                return
            spin_pause()
        exchange(&bed.asleep, 1)
        if not self.has_news(number) and PyThread_acquire_lock_timed(bed.alarm, microseconds, False):
            return
        if not exchange(&bed.asleep, 0):
            PyThread_acquire_lock_timed(bed.alarm, FOREVER, False)  # It is being released.
