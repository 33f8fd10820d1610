"""Options of `pytest bench`, and the one fixture that runs a contender and checks its answer."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from .cases import BASELINE, OURS
from .measure import Entry, Stage, child_environment
from .report import Report

REPORT = pytest.StashKey[Report]()
SMALLEST_WARM_UP = 2000
DATASET_WARM_UP = 5000


def pytest_addoption(parser):
    add = parser.getgroup("fastclust").addoption
    add("--full", action="store_true", help="run the full sizes")
    add("--sweep", action="store_true", help="run the sweeps over shapes and kinds of data instead")
    add("--cores", action="store_true", help="with bench/test_cores.py: how calls would use many cores")
    add("--data", type=Path, help="a folder of public data sets, as .npz files")
    add("--threads", type=int, default=2, help="threads for each contender (default 2)")
    add("--no-peers", action="store_true", help="time fastclust alone")
    add("--baseline", type=lambda path: Path(path).resolve(), help="a folder with another build to time too")
    add("--report", type=Path, default=".benchmarks/report.json", help="where the figures go")


def pytest_configure(config):
    os.environ.update(child_environment(config.option.threads), MPLBACKEND="agg")
    config.option.benchmark_columns = config.option.benchmark_columns or ["min", "median", "rounds"]
    config.stash[REPORT] = Report(config.option.threads, config.option.full)


class Replay:
    """A clock that shows pytest-benchmark the rounds that were timed in another process."""

    now = 0.0

    @classmethod
    def read(cls):
        return cls.now

    @classmethod
    def play(cls, rounds):
        cls.now += next(rounds)


def takes_part(contender, option):
    if contender.name in (OURS, BASELINE):
        return contender.name == OURS or option.baseline
    return not option.no_peers and (option.full or not contender.full_only)


def pytest_generate_tests(metafunc):
    if "entry" not in metafunc.fixturenames:
        return
    option = metafunc.config.option
    entries = []
    for number, case in enumerate(metafunc.function.cases):
        if case.sweep != option.sweep or case.size(option.full) == 0:
            continue
        title = case.title(option.full)
        mark = pytest.mark.benchmark(group=title, timer=Replay.read)
        for place, contender in enumerate(case.contenders()):
            if takes_part(contender, option):
                entry = Entry(metafunc.module.__name__, metafunc.definition.name, number, place)
                entries.append(pytest.param(entry, id=f"{title}-{contender.name}", marks=mark))
    metafunc.parametrize("entry", entries)


@pytest.fixture(scope="session")
def measure(pytestconfig, tmp_path_factory):
    """Measures an entry. The contenders of a case follow each other, so its data is made once."""
    stage, staged = Stage(tmp_path_factory.mktemp("data"), pytestconfig.option.baseline), None

    def run(entry):
        nonlocal staged
        if staged is not entry.case:
            stage.set_data(*make_data(entry.case, pytestconfig.option))
            staged = entry.case
        return stage.measure(entry)

    yield run
    stage.close()
    for path in stage.folder.iterdir():
        path.unlink()


def make_data(case, option):
    """The data of a case, and that of its warm-up."""
    if case.dataset:
        path = (option.data or Path()) / f"{case.dataset}.npz"
        if not path.exists():
            pytest.skip(f"needs --data=FOLDER with {path.name}")
        with np.load(path) as arrays:
            data = case.data(whole := dict(arrays))
        return data, case.data({"X": whole["X"][: case.warm or DATASET_WARM_UP]})
    n = case.size(option.full)
    if n is None:
        return (case.data(),) * 2
    return case.data(n), case.data(min(n, case.warm or max(n // 20, SMALLEST_WARM_UP)))


@pytest.fixture
def report(pytestconfig):
    return pytestconfig.stash[REPORT]


@pytest.fixture
def contest(report, measure, benchmark):
    def run(entry):
        case, contender = entry.case, entry.contender
        package = contender.module.partition(".")[0]
        if not find_spec(package):
            report.absent.add(package)
            pytest.skip(f"{package} is not installed")
        found = measure(entry)
        benchmark.extra_info.update(memory=found.memory, blas=found.blas)
        benchmark.pedantic(Replay.play, (iter(found.rounds),), rounds=len(found.rounds))
        row = report.add(case, contender, found)
        ours = report.scores.get(row["case"])
        if contender.name == OURS:
            row["wrong"] = not np.isfinite(found.score).all()
            assert not row["wrong"], "the answer is not finite"
        elif contender.checked and ours is not None and not agrees(case, ours, found.score):
            row["wrong"] = True
            pytest.fail(f"our score is {ours}, but {contender.name} has {found.score}", pytrace=False)

    return run


def agrees(case, ours, theirs):
    if case.agree == "lower":
        return np.all(ours <= theirs * (1 + case.rtol))
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=case.rtol, atol=0)


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    report = config.stash[REPORT]
    if report.rows or report.lines:
        terminalreporter.section("fastclust beside its peers")
        terminalreporter.line(report.write(config.option.report))
