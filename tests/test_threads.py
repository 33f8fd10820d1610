import threading

import numpy as np
import pytest

from fastclust._core.threads import LONGEST_TASK_NS, ThreadPool, spans, task_length
from fastclust._kernels.core.dispatcher import Fill


@pytest.mark.parametrize("interrupted", [1, 2, 3])
def test_an_interrupt_while_a_thread_starts_leaves_none_behind(interrupted, monkeypatch):
    started, start = [], threading.Thread.start

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        if len(started) == interrupted:
            raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt), ThreadPool(4) as pool:
        pool.map(abs, range(8))
    for thread in started:
        thread.join(30)
        assert not thread.is_alive()


def test_tasks_stay_short_even_on_the_hardest_values():
    cuts = spans(4_000_000, 100, worst_ns=7000)
    assert [start for start, _ in cuts] == [0] + [stop for _, stop in cuts[:-1]]
    assert cuts[-1][1] == 4_000_000
    assert max(stop - start for start, stop in cuts) * 7000 < 5 * LONGEST_TASK_NS


def test_a_long_step_has_tasks_for_64_threads():
    assert 1_000_000 / task_length(1_000_000, 50, multiple=16) > 4 * 64


@pytest.mark.parametrize("threads", [1, 2, 5, 32])
def test_each_task_of_many_steps_runs_once(threads):
    with ThreadPool(threads) as pool:
        for count in [*range(40)] * 5:
            seen = []
            assert pool.map(lambda i, seen=seen: seen.append(i) or -i, range(count)) == [
                *range(0, -count, -1)
            ]
            assert sorted(seen) == [*range(count)]


def test_tasks_run_side_by_side_also_after_the_threads_have_slept():
    barrier = threading.Barrier(7, timeout=30)
    with ThreadPool(7) as pool:
        for _ in range(3):
            assert sorted(pool.map(lambda _: barrier.wait(), range(7))) == [*range(7)]
            threading.Event().wait(0.01)


def test_a_small_job_starts_only_the_threads_that_it_can_feed():
    before = threading.active_count()
    with ThreadPool(64) as pool:
        pool.over(max, 1000, 500)
        assert threading.active_count() == before
        pool.over(max, 1000, 4000)
        assert 0 < threading.active_count() - before < 4
    assert threading.active_count() == before


@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_error_is_raised_and_the_pool_goes_on(threads):
    def fail_from_9(i):
        if i >= 9:
            raise ValueError(f"task {i}")

    with ThreadPool(threads) as pool:
        for _ in range(50):
            with pytest.raises(ValueError, match="task 9"):
                pool.map(fail_from_9, range(40))
        assert pool.map(abs, [-1, -2]) == [1, 2]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_a_failure_stops_the_steps_inside_the_other_tasks(error):
    barrier = threading.Barrier(3, timeout=30)

    def task(_):
        barrier.wait()
        if threading.current_thread() is threading.main_thread():
            raise error
        while True:
            pool.over(max, 10, 1)

    with pytest.raises(error), ThreadPool(3) as pool:
        pool.map(task, range(3))


@pytest.mark.parametrize("threads", [1, 3])
def test_progress_comes_on_the_calling_thread_and_ends_complete(threads):
    reports = []
    with ThreadPool(threads) as pool:
        pool.map(
            threading.Event().wait,
            [0.005] * 30,
            report=lambda done, total: reports.append((done, total, threading.get_ident())),
        )
    assert len(reports) > 1
    assert reports == sorted(reports)
    assert reports[-1][:2] == (30, 30)
    assert {thread for *_, thread in reports} == {threading.get_ident()}


def test_no_thread_starts_where_it_might_run_out_of_memory(monkeypatch):
    monkeypatch.setattr("fastclust._core.threads.address_space_left", lambda: 9e6)
    with ThreadPool(4) as pool:
        assert set(pool.map(lambda _: threading.active_count(), range(8))) == {threading.active_count()}
        assert not any(thread.name == "fastclust" for thread in threading.enumerate())


@pytest.mark.parametrize("item_ns", [0, 1, 1e5])
def test_a_compiled_step_does_all_items_however_brief_it_is(item_ns):
    values = np.zeros(100, np.int32)
    with ThreadPool(2) as pool:
        results = pool.over(Fill(values, 7), len(values), item_ns)
    assert (values == 7).all() and results.shape == (100 if item_ns > 1 else 1, 0)
