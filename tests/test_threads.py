import threading

import pytest

from fastclust._threads import Team


@pytest.mark.parametrize("interrupted", [1, 2, 3])
def test_an_interrupt_while_a_thread_starts_leaves_none_behind(interrupted, monkeypatch):
    started, start = [], threading.Thread.start

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        if len(started) == interrupted:
            raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt), Team(4) as team:
        team.map(abs, range(8))
    for thread in started:
        thread.join(30)
        assert not thread.is_alive()
