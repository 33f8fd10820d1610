import threading

import pytest

from fastclust._core.threads import LONGEST_TASK_NS, ThreadPool, spans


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
