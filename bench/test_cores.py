"""How well each long call would use many cores: measured on two, and replayed on more. It needs --cores."""

import ctypes
import re
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import fastclust as fc

from .data import documents, mixture
from .kmeans_peers import our_lloyd, with_start
from .replay import record, replayed

F32 = np.float32
LEAST_SHARE = 0.93
MOST_FOR_32_THREADS = 1.3
# The least speed-up on so many cores.
USUAL, WIDE, EXEMPT = {16: 10}, {16: 10, 64: 30}, {}
ROUNDS = 2
PR_SET_THP_DISABLE = 41


def lloyd(n, d, k, iterations=20, **options):
    def call(X, start, threads):
        our_lloyd(X, start, iterations, threads=threads, **options)

    return lambda: with_start(mixture(n, d, k // 2, F32), k), call


def on_mixture(n, d, function, *arguments, **options):
    return lambda: (mixture(n, d, dtype=F32),), lambda X, threads: function(
        X, *arguments, threads=threads, **options
    )


def silhouette(n, label):
    def data():
        X = mixture(n, 32, dtype=F32)
        return X, label(X)

    return data, fc.silhouette


def within_limits(X, start, threads):
    share = len(X) / len(start)
    our_lloyd(X, start, min_size=0.9 * share, max_size=1.1 * share, threads=threads)


CALLS = {
    "Lloyd 20M x 2, k=100": (*lloyd(20_000_000, 2, 100, 40), USUAL),
    "Lloyd 3M x 32, k=100": (*lloyd(3_000_000, 32, 100, 40), USUAL),
    "Lloyd 200k x 384, k=1000": (*lloyd(200_000, 384, 1000), WIDE),
    "Lloyd cosine 3M x 32, k=100": (*lloyd(3_000_000, 32, 100, metric="cosine"), USUAL),
    "Lloyd euclidean 1M x 32, k=100": (*lloyd(1_000_000, 32, 100, metric="euclidean"), USUAL),
    "Lloyd manhattan 1M x 32, k=100": (*lloyd(1_000_000, 32, 100, metric="manhattan"), USUAL),
    "Lloyd sparse 300k x 30k, k=100": (
        lambda: with_start(documents(300_000, 30_000), 100),
        lambda X, start, threads: our_lloyd(X, start, threads=threads),
        USUAL,
    ),
    "default 10M x 2, k=100": (*on_mixture(10_000_000, 2, fc.kmeans, 100), USUAL),
    "default 4M x 32, k=100": (*on_mixture(4_000_000, 32, fc.kmeans, 100), USUAL),
    "default 200k x 128, k=4096": (*on_mixture(200_000, 128, fc.kmeans, 4096), USUAL),
    "minibatch 500k x 128, k=4096": (
        *on_mixture(500_000, 128, fc.kmeans, 4096, algorithm="minibatch"),
        USUAL,
    ),
    "one column 25M, k=32": (*on_mixture(25_000_000, 1, fc.kmeans, 32), USUAL),
    "size limits 1M x 16, k=100": (lambda: with_start(mixture(1_000_000, 16), 100), within_limits, USUAL),
    "kmedoids 300k x 32, k=50": (*on_mixture(300_000, 32, fc.kmedoids, 50), USUAL),
    "k-means++ 1M x 32, k=200": (*on_mixture(1_000_000, 32, fc.seed_centers, 200), USUAL),
    "elbow 400k x 16, k=1 to 30": (*on_mixture(400_000, 16, fc.elbow, range(1, 31)), USUAL),
    "elbow 2M x 16, k=1 to 30": (*on_mixture(2_000_000, 16, fc.elbow, range(1, 31)), USUAL),
    "mst 3M x 2": (*on_mixture(3_000_000, 2, fc.mst), USUAL),
    "single 3M x 2": (*on_mixture(3_000_000, 2, fc.agglomerate), USUAL),
    "single 60k x 128": (*on_mixture(60_000, 128, fc.agglomerate), WIDE),
    "Ward 2M x 2": (*on_mixture(2_000_000, 2, fc.agglomerate, "ward"), USUAL),
    "Ward 40k x 128": (*on_mixture(40_000, 128, fc.agglomerate, "ward"), WIDE),
    "average cosine 40k x 128": (*on_mixture(40_000, 128, fc.agglomerate, "average", "cosine"), WIDE),
    "average 25k x 32": (*on_mixture(25_000, 32, fc.agglomerate, "average"), USUAL),
    "complete 25k x 32": (*on_mixture(25_000, 32, fc.agglomerate, "complete"), USUAL),
    "weighted 25k x 32": (*on_mixture(25_000, 32, fc.agglomerate, "weighted"), USUAL),
    "centroid 1M x 2": (*on_mixture(1_000_000, 2, fc.agglomerate, "centroid"), EXEMPT),
    "median 20k x 128": (*on_mixture(20_000, 128, fc.agglomerate, "median"), EXEMPT),
    "Genie 2.5M x 2": (*on_mixture(2_500_000, 2, fc.agglomerate, "genie"), USUAL),
    "pdist 22k x 128": (*on_mixture(22_000, 128, fc.pdist), USUAL),
    "silhouette of 50 clusters, 100k x 32": (*silhouette(100_000, lambda X: fc.assign(X, X[:50])[0]), USUAL),
    "silhouette of mixed labels, 42k x 32": (*silhouette(42_000, lambda X: np.arange(len(X)) % 20), USUAL),
}


def seconds(call, threads, processes=1):
    """The time until all of these processes, started together, have made the call."""
    context = get_context("fork")
    barrier, times = context.Barrier(processes), context.Array("d", processes)

    def run(number):
        barrier.wait()
        start = time.perf_counter()
        call(threads=threads)
        times[number] = time.perf_counter() - start

    children = [context.Process(target=run, args=(number,)) for number in range(processes)]
    for child in children:
        child.start()
    for child in children:
        child.join()
        assert child.exitcode == 0
    return max(times)


def bytes_touched(call, data, window=0.01):
    """The pages that one thread touches in each window, summed. Reuse within a window counts as cached."""

    def run():
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
        copies = [part.copy() for part in data]  # in small pages
        ready.set()
        call(*copies, threads=1)

    ready, total = get_context("fork").Event(), 0
    child = get_context("fork").Process(target=run)
    child.start()
    ready.wait()
    files = Path("/proc", str(child.pid))
    while child.is_alive():
        try:
            (files / "clear_refs").write_text("2")
            time.sleep(window)
            total += 1024 * int(re.search(r"Referenced: *(\d+)", (files / "smaps_rollup").read_text())[1])
        except (OSError, TypeError):  # it has just ended
            break
    child.join()
    return total


@pytest.mark.parametrize("name", CALLS)
def test_cores(name, pytestconfig, report):
    if not pytestconfig.option.cores:
        pytest.skip("needs --cores")
    make, function, targets = CALLS[name]
    data = make()

    def call(threads):
        function(*data, threads=threads)

    function(*(part[:5000] for part in data), threads=2)  # loads the modules
    rounds = [(seconds(call, 1, processes=2), seconds(call, 2), seconds(call, 32)) for _ in range(ROUNDS)]
    alone, (two_calls, on_two, on_32) = seconds(call, 1), np.min(rounds, axis=0)
    share, crowded = two_calls / 2 / on_two, on_32 / on_two
    gains = {}
    for_16 = record(call, 16)
    for cores, steps in (8, [step.on(8) for step in for_16]), (16, for_16), (64, record(call, 64)):
        gains[cores] = min(alone, sum(step.seconds for step in steps)) / replayed(steps).total()
    needed = bytes_touched(function, data) / alone * gains[16]

    def marked(text, missed):
        return text + " missed" * bool(missed)

    line = {
        "call": name,
        "one thread": f"{alone:.1f} s",
        "share on two": marked(f"{share:.2f}", targets and share < LEAST_SHARE),
        "32 threads": marked(f"{crowded:.2f}", crowded > MOST_FOR_32_THREADS),
        **{
            f"on {cores}": marked(f"{gain:.1f}x", gain < targets.get(cores, 0))
            for cores, gain in gains.items()
        },
        "GB/s on 16": f"{needed / 1e9:.0f}",
    }
    report.lines.setdefault("cores", []).append(line)
