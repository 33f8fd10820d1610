"""The choice among routes that give the same result, and the private switch that overrules it.

Each job, such as assignment, has one function that calls `choose`. Tests force each route in turn, and
bench/test_routes.py switches each off to show what it gains.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass


@dataclass
class _Override:
    route: str
    taken: bool
    used: bool = False


_overrides: dict[str, _Override] = {}


def choose(job: str, **routes: bool | Callable[[], bool] | None) -> str:
    """The first route that pays, or else the last that can serve.

    Each value says whether its route pays, and may be a function if finding out takes time. None says that
    the route cannot serve this input, so that not even `forced` takes it.
    """
    serving = {route: pays for route, pays in routes.items() if pays is not None}
    if (override := _overrides.get(job)) and override.route in serving:
        if override.taken:
            override.used = True
            return override.route
        if len(serving) > 1:
            override.used |= _first_paying(serving) == override.route
            del serving[override.route]
    return _first_paying(serving)


def _first_paying(routes: dict[str, bool | Callable[[], bool]]) -> str:
    *others, last = routes
    for route in others:
        pays = routes[route]
        if pays() if callable(pays) else pays:
            return route
    return last


def forced(job: str, route: str) -> AbstractContextManager[None]:
    """Take `route` wherever it can serve, on all threads. It is an error if it never could."""
    return _overriding(job, _Override(route, taken=True))


def switched_off(job: str, route: str) -> AbstractContextManager[None]:
    """Avoid `route` wherever another can serve. It is an error if that changed no choice."""
    return _overriding(job, _Override(route, taken=False))


@contextmanager
def _overriding(job: str, override: _Override) -> Iterator[None]:
    _overrides[job] = override
    try:
        yield
    finally:
        del _overrides[job]
    if not override.used:
        raise LookupError(f"no choice for {job!r} came to the route {override.route!r}")
