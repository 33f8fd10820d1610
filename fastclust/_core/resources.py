"""How much memory and how many CPUs this process has left, and the refusal of jobs that need more."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")
# The files of a cgroup's limit and usage, and the fields of its statistics that count cached files.
CGROUP_MEMORY = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)
# Below this a job is not worth the look at the system.
ALWAYS_FITS = 16e6


def memory_left() -> float:
    """The bytes that this process may still allocate: within the machine, its cgroups and its own limits."""
    if sys.platform == "win32":
        return _windows_memory_left()
    total, machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), _fields(PROC / "meminfo")
    rooms = [total, machine.get("MemAvailable", total) + machine.get("SwapFree", 0), address_space_left()]
    for folder in _cgroups("memory"):
        for limit_file, usage_file, cache_fields in CGROUP_MEMORY:
            if (limits := _numbers(folder / limit_file)) and limits[0] < total:
                statistics = _fields(folder / "memory.stat")
                cached = sum(statistics.get(field, 0) for field in cache_fields)
                rooms.append(limits[0] - sum(_numbers(folder / usage_file)) + cached)
    return max(min(rooms), 0)


def address_space_left() -> float:
    """The bytes that the process's own limits still allow it to reserve."""
    rooms = [math.inf]
    if sys.platform != "win32":
        import resource

        for kind, used in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                rooms.append(limit - _fields(PROC / "self/status").get(used, 0))
    return min(rooms)


def require_memory(size: float, job: str, advice: str, limit: float | None = None) -> None:
    """Raise MemoryError if `size` further bytes are more than `limit`, or than the process has left."""
    if limit is None:
        limit = ALWAYS_FITS if size <= ALWAYS_FITS else memory_left()
    if size > limit:
        raise MemoryError(f"{job} needs {size / 1e9:.3g} GB, but {limit / 1e9:.3g} GB may be used; {advice}")


def usable_cpus() -> int:
    """The CPUs that this process may run on, or fewer if the quota of a cgroup pays for fewer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_cpu_quotas()])


@cache  # Reading the files would add a tenth to a call of a millisecond.
def _cpu_quotas() -> list[int]:
    counts = []
    for folder in _cgroups("cpu"):
        match _numbers(folder / "cpu.max") or [
            *_numbers(folder / "cpu.cfs_quota_us"),
            *_numbers(folder / "cpu.cfs_period_us"),
        ]:
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return counts


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, whose limits also bind it."""
    for line in _text(PROC / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / group for group in (own, *own.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    """Those in the file. "max" and -1, which stand for no limit, are left out."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _fields(path: Path) -> dict[str, int]:
    """The bytes in each line of the form "name: 12 kB" or "name 12288"."""
    lines = (line.split() for line in _text(path).splitlines())
    return {
        words[0].rstrip(":"): int(words[1]) * (1024 if words[-1] == "kB" else 1)
        for words in lines
        if len(words) > 1 and words[1].isdecimal()
    }


def _windows_memory_left() -> int:
    import ctypes

    # A MEMORYSTATUSEX starts with its size. Then come the total and the available bytes of physical memory,
    # and those that the process may commit.
    status = (ctypes.c_uint64 * 8)(64)
    getattr(ctypes, "windll").kernel32.GlobalMemoryStatusEx(status)  # noqa: B009
    _, _, physical, _, committable, *_ = status
    return min(physical, committable)
