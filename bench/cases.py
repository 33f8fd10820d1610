"""How a benchmark is written: a list of `Case`s, and `test_something = suite(cases)`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

OURS = "fastclust"
BASELINE = "baseline"  # our own call in the build that --baseline names


@dataclass(frozen=True)
class Peer:
    """`call(module, *data)` is timed, with `module` imported beforehand. Without it the peer is skipped."""

    name: str
    module: str
    call: Callable[..., Any]
    _: KW_ONLY
    prepare: Callable[..., Any] | None = None  # untimed `prepare(module, *data)`; `call` gets what it returns
    approximate: bool = False  # marked as such, and its answer is not held against ours
    sets_target: bool = True  # False if it does less than we do, so that the target is against another peer
    full_only: bool = False  # too slow for a default run
    share: float = 1  # of the work that `call` does, where the rest is more of the same; its time is scaled

    @property
    def checked(self) -> bool:
        """Whether our answer must agree with this peer's. A call of our own is only a yardstick for time."""
        return not self.approximate and self.module != OURS


@dataclass(frozen=True)
class Case:
    """One row of the report. A `{n}` in the name stands for the number of rows."""

    name: str
    _: KW_ONLY
    table: str  # the table of the docs that shows it
    data: Callable[..., Any]  # `data(n)`, `data(arrays of the dataset)` or `data()`: one argument or a tuple
    ours: Callable[..., Any]  # `ours(*data)` is timed
    score: Callable[..., Any]  # untimed `score(result, *data)`: the number or array that must agree
    peers: Sequence[Peer] = ()
    prepare: Callable[..., Any] | None = None  # untimed `prepare(*data)`; `ours` gets what it returns
    rows: int | None = None  # with --full
    quick: int | None = None  # rows in a default run, if fewer; 0 leaves the case out of it
    warm: int | None = None  # rows of the warm-up, if a twentieth would be too few
    dataset: str | None = None  # an .npz file in the --data folder
    agree: Literal["equal", "lower"] = "equal"  # our score against each checked peer's
    rtol: float = 1e-9
    seeds: int = 0  # if set, each call gets `seed=`, and the medians of time and score count
    target: float = 1  # the fastest peer's time over ours
    calls: int = 1  # that `ours` makes
    most_memory: float | None = None  # target for our extra bytes at the peak, with --full
    sweep: bool = False  # run by --sweep, and only by it
    headline: bool = False  # shown in the README

    def size(self, full: bool) -> int | None:
        return self.rows if full or self.quick is None else self.quick

    def title(self, full: bool) -> str:
        return self.name.replace("{n}", short_count(self.size(full) or 0))

    def contenders(self) -> list[Peer]:
        """Ours first, in the form of a peer, and then the same call in the baseline."""
        prepare = self.prepare and _without_module(self.prepare)
        ours = Peer(OURS, OURS, _without_module(self.ours), prepare=prepare)
        return [ours, replace(ours, name=BASELINE), *self.peers]


def suite(cases: Iterable[Case]) -> Callable[..., None]:
    """A test function that runs once for each contender of each case."""

    def test(contest, entry):
        contest(entry)

    test.cases = list(cases)
    return test


def without_vnni(target: float) -> float:
    """A target that counts on int8 dot products: as it is where the CPU has them, and else halved."""
    from fastclust._kernels import VARIANT

    return target if VARIANT.endswith(("vnni", "dotprod")) else target / 2


def short_count(n: int) -> str:
    if n >= 1_000_000:
        return f"{n / 1e6:g}M"
    return f"{n / 1e3:g}k" if n >= 10_000 else f"{n:,}"


def _without_module(call: Callable[..., Any]) -> Callable[..., Any]:
    return lambda module, *data, **seed: call(*data, **seed)
