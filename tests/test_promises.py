"""Every public call is repeatable, a good guest in its process, and light."""

import functools
import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import fastclust as fc

from .calls import CALLS, KMEANS_CALLS, bits, clustered

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, interval timers and memory limits")
unsanitized = pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""), reason="AddressSanitizer changes time and address space"
)


def threaded_input(name, d):
    """Enough rows for the work to be cut into tasks."""
    if name in ("elbow", "reorder"):
        return clustered(700, d)
    return clustered({2: 60_000, 16: 20_000, 200: 3000}[d] if name in KMEANS_CALLS else 2500 - 5 * d, d)


@functools.cache
def usual_bits(name):
    X = threaded_input(name, 16)
    return bits(CALLS[name](X, X, threads=2))


def python(code):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("d", [2, 16, 200])
@pytest.mark.parametrize("name", CALLS)
def test_equal_bits_at_any_thread_count(name, d, monkeypatch):
    monkeypatch.setattr("fastclust._core.threads.UNAIDED_NS", 0)
    X = threaded_input(name, d)
    X = X.round(2) if d == 2 else X  # ties
    expected = bits(CALLS[name](X, X, threads=1))
    for threads in 2, 3, 8:
        assert bits(CALLS[name](X, X, threads=threads)) == expected, threads


def test_calls_from_many_threads_at_once():
    def call(name):
        X = threaded_input(name, 16)
        return bits(CALLS[name](X, X, threads=2)) == usual_bits(name)

    names = [name for name in CALLS for _ in range(2)]
    with ThreadPoolExecutor(6) as pool:
        assert [name for name, same in zip(names, pool.map(call, names), strict=True) if not same] == []


def test_one_model_serves_many_threads():
    X = clustered(20_000, 2)
    fit, tree = fc.kmeans(X, 20, algorithm="lloyd"), fc.agglomerate(X)
    expected = bits([fit.labels, fc.Dendrogram(tree.matrix).cut(9)])
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: bits([fit.predict(X), tree.cut(9)]), range(12))) == [expected] * 12


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_after_fork():
    expected = [usual_bits(name) for name in CALLS]

    def child():
        assert [usual_bits.__wrapped__(name) for name in CALLS] == expected

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(300)
    assert process.exitcode == 0


@pytest.mark.parametrize("name", CALLS)
def test_nothing_of_the_callers_changes(name):
    def state():
        numpy_random = np.random.get_state()
        settings = (
            np.geterr(),
            list(warnings.filters),
            signal.getsignal(signal.SIGINT),
            sys.getswitchinterval(),
        )
        return settings, numpy_random[1].tobytes(), numpy_random[2], random.getstate(), np.float32(1e-45) > 0

    like = clustered(300, 6)
    S = sparse.csr_array(like[:, ::-1])
    S.indices[:] = 5 - S.indices  # out of order
    for X, parts in (like.copy(), []), (like.astype(np.float32), []), (S, [S.data, S.indices, S.indptr]):
        before = bits(parts or [X]), state()
        with np.errstate(all="raise"):
            results = CALLS[name](X, like)
        assert (bits(parts or [X]), state()) == before
        assert not any(np.shares_memory(result, (parts or [X])[0]) for result in results)
    assert not any(thread.name == "fastclust" for thread in threading.enumerate())


@pytest.fixture
def live_blocks():
    def count():
        gc.collect()  # which also empties the interpreter's lists of free objects
        return sys.getallocatedblocks()

    gc.freeze()  # so that collecting is quick
    yield count
    gc.unfreeze()


@pytest.mark.parametrize("name", CALLS)
def test_no_growth_over_a_thousand_calls(name, live_blocks):
    X, call = clustered(8, 3), CALLS[name]
    for _ in range(30):
        call(X, X)
    references, blocks = sys.getrefcount(X), live_blocks()
    for _ in range(1000):
        call(X, X)
    # Kernels allocate only through NumPy, so any leak holds at least one Python object a call.
    assert live_blocks() - blocks < 500
    assert sys.getrefcount(X) == references


@pytest.mark.parametrize("name", CALLS)
def test_buffers_are_freed_without_the_cycle_collector(name):
    X = threaded_input(name, 16)
    usual_bits(name)
    gc.disable()
    tracemalloc.start()
    try:
        CALLS[name](X, X, threads=2)
        assert tracemalloc.get_traced_memory()[0] < 100_000
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_few_rows_among_many_centres_take_little_memory():
    centers = np.random.default_rng(0).random((100_000, 2))
    X = centers[:4]
    fc.assign(X[:1], centers[:1])
    tracemalloc.start()
    try:
        fc.assign(X, centers)
        assert tracemalloc.get_traced_memory()[1] < 3 * centers.nbytes
    finally:
        tracemalloc.stop()


@functools.lru_cache(1)
def noise(n, d):
    return np.random.default_rng(0).random((n, d), np.float32)


def wide_sparse(X, d=100_000):
    """Rows of 16 values, whose centres are large buffers that take long to touch first."""
    columns = ((np.arange(16) + X[:, :16].astype(float)) * (d // 16)).astype(np.int32)
    return sparse.csr_array((X[:, 16:32].ravel(), columns.ravel(), 16 * np.arange(len(X) + 1)), (len(X), d))


LONG_CALLS = {
    "kmeans, few columns": ((2_000_000, 2), lambda X: fc.kmeans(X, 3000, tol=0)),
    "single, few columns": ((2_000_000, 2), fc.mst),
    "ward, few columns": ((2_000_000, 2), lambda X: fc.agglomerate(X, "ward")),
    "centroid, few columns": ((2_000_000, 2), lambda X: fc.agglomerate(X, "centroid")),
    "kmeans, one column": ((2_000_000, 2), lambda X: fc.kmeans(X[:, 0], 500)),
    "kmeans": ((100_000, 64), lambda X: fc.kmeans(X, 3000, tol=0)),
    "lloyd": ((100_000, 64), lambda X: fc.kmeans(X, 20_000, init=X[:20_000], tol=0)),
    "restarts": ((100_000, 64), lambda X: fc.kmeans(X[:2000], 50, restarts=5000)),
    "minibatch": ((100_000, 64), lambda X: fc.kmeans(X, 20_000, algorithm="minibatch")),
    "manhattan": ((100_000, 64), lambda X: fc.kmeans(X, 3000, metric="manhattan", init="random")),
    "sparse cosine": ((100_000, 64), lambda X: fc.kmeans(wide_sparse(X), 200, metric="cosine")),
    "seed_centers": ((100_000, 64), lambda X: fc.seed_centers(X, 50_000)),
    "assign": ((100_000, 64), lambda X: fc.assign(X, X)),
    "elbow": ((100_000, 64), lambda X: fc.elbow(X, range(1, 200))),
    "kmedoids": ((100_000, 64), lambda X: fc.kmedoids(X, 100)),
    "silhouette": ((100_000, 64), lambda X: fc.silhouette(X, np.arange(len(X)) % 5)),
    "single": ((100_000, 64), fc.agglomerate),
    "single canberra": ((100_000, 64), lambda X: fc.agglomerate(X, "single", "canberra")),
    "ward": ((100_000, 64), lambda X: fc.agglomerate(X, "ward")),
    "median": ((100_000, 64), lambda X: fc.agglomerate(X, "median")),
    "average cosine": ((100_000, 64), lambda X: fc.agglomerate(X, "average", "cosine")),
    "complete": ((100_000, 64), lambda X: fc.agglomerate(X, "complete", max_memory=5e8)),
    "reorder": ((100_000, 64), lambda X: fc.agglomerate(X[:7000, :2], "ward").reorder(X[:7000, :2])),
    "pdist": ((5000, 1000), lambda X: fc.pdist(X, "minkowski", p=1.5)),
}


@on_linux
@unsanitized
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name, monkeypatch):
    """The clocks count the work of this process, so a busy machine does not change the outcome."""
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    shape, call = LONG_CALLS[name]
    X = noise(*shape)
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start, delay = time.process_time(), 0.3
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, delay)
            call(X)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert time.process_time() - start - delay < 2 * 0.5
    assert not any(thread.name == "fastclust" for thread in threading.enumerate())


UNDER_A_CAP = """
import resource
import numpy as np
from tests.calls import CALLS, clustered

X = np.tile(clustered(100_000, 2), (30, 1)) + np.linspace(0, 1, 3_000_000)[:, None]
for call in CALLS.values():
    call(X[:50], X[:50])
for spare in 1e6, 10e6:
    for name, call in CALLS.items():
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + int(spare), resource.RLIM_INFINITY))
        try:
            call(X, X, threads=2)
        except MemoryError:
            print("refused", name)
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert call(X[:50], X[:50])
"""


@on_linux
@unsanitized
def test_a_memory_cap_gives_memory_error_and_the_process_goes_on():
    refused = python(UNDER_A_CAP).splitlines()
    assert {"refused kmeans", "refused single", "refused ward", "refused pdist"} <= set(refused)


def test_nothing_but_numpy_is_imported():
    code = """
import sys
import numpy.random
before = set(sys.modules)
from tests.calls import CALLS, clustered
X = clustered(50, 3)
for call in CALLS.values():
    call(X, X)
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""
    imported = {name for name in python(code).split() if not name.startswith("_cython")}
    assert imported <= {"fastclust", "numpy", "tests"}
    assert "fastclust" in imported


def test_first_uses_from_many_threads_at_once():
    code = """
import sys
from concurrent.futures import ThreadPoolExecutor
import fastclust as fc
assert "fastclust._kmeans" not in sys.modules and set(fc.__all__) <= set(dir(fc))
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(len(fc.__all__)) as pool:
    print(*pool.map(lambda name: getattr(fc, name).__name__, fc.__all__))
"""
    assert python(code).split() == fc.__all__


def test_every_public_function_is_among_the_calls():
    source = (Path(__file__).parent / "calls.py").read_text()
    functions = {name for name in fc.__all__ if name.islower()} - {"heatmap", "load"}
    assert [name for name in functions if f"fc.{name}(" not in source] == []
