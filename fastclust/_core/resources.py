"""How much memory this process may use, and the refusal of jobs that need more."""

from __future__ import annotations

import math
import os
import sys
from pathlib import Path

CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Below this a job is not worth the look at the system.
ALWAYS_FITS = 64e6


def memory_limit() -> float:
    """The least of the machine's memory, the container's limit and the process's own, in bytes."""
    if sys.platform == "win32":
        return math.inf  # Windows commits memory as it is allocated, so NumPy itself refuses in time.
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    texts = [path.read_text().strip() for path in map(Path, CGROUP_LIMITS) if path.exists()]
    limits += [int(text) for text in texts if text.isdecimal()]
    return min(limit for limit in limits if limit > 0)


def require_memory(size: float, job: str, advice: str, limit: float | None = None) -> None:
    """Raise MemoryError if `size` bytes are more than `limit`, or than the process may use."""
    if limit is None:
        limit = ALWAYS_FITS if size <= ALWAYS_FITS else memory_limit()
    if size > limit:
        raise MemoryError(f"{job} needs {size / 1e9:.3g} GB, but {limit / 1e9:.3g} GB may be used; {advice}")
