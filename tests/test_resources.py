"""The limits of a process, read from a made-up /proc and /sys/fs/cgroup."""

import ctypes
import os
import sys
from types import SimpleNamespace

import pytest

from fastclust._core import resources
from fastclust._core.threads import ThreadPool

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="cgroups and rlimits are POSIX")
MB = 2**20


@pytest.fixture
def system(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "PROC", tmp_path / "proc")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        resources._cpu_quotas.cache_clear()

    yield write
    resources._cpu_quotas.cache_clear()


def test_memory_that_others_hold_is_not_left(system):
    system({"proc/meminfo": "MemTotal: 900000 kB\nMemAvailable: 2048 kB\nSwapFree: 1024 kB"})
    assert resources.memory_left() == 3 * MB


def test_the_tightest_of_nested_cgroups_binds_and_cached_files_count_as_free(system):
    system(
        {
            "proc/self/cgroup": "0::/slurm/job:7/step",
            "cgroup/slurm/job:7/step/memory.max": "max",
            "cgroup/slurm/job:7/step/cpu.max": "max 100000",
            "cgroup/slurm/job:7/memory.max": 100 * MB,
            "cgroup/slurm/job:7/memory.current": 90 * MB,
            "cgroup/slurm/job:7/memory.stat": f"anon 5\nactive_file {10 * MB}\ninactive_file {20 * MB}",
            "cgroup/slurm/job:7/cpu.max": "250000 100000",
            "cgroup/slurm/memory.max": 200 * MB,
            "cgroup/slurm/cpu.max": "800000 100000",
        }
    )
    assert resources.memory_left() == 40 * MB
    assert ThreadPool().size == 3


def test_version_1_in_a_container_that_sees_its_cgroup_as_the_root(system):
    system(
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:cpuset:/",
            "cgroup/memory/memory.limit_in_bytes": 100 * MB,
            "cgroup/memory/memory.usage_in_bytes": 30 * MB,
            "cgroup/cpu,cpuacct/cpu.cfs_quota_us": 100000,
            "cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
        }
    )
    assert (resources.memory_left(), ThreadPool().size) == (70 * MB, 1)
    system({"cgroup/cpu,cpuacct/cpu.cfs_quota_us": -1})
    assert ThreadPool().size == 64


def test_what_is_in_use_counts_against_a_limit_of_the_process(system, monkeypatch):
    import resource

    system({"proc/self/status": "Name:\tpython\nVmData:\t 81920 kB"})
    limits = {resource.RLIMIT_DATA: 120 * MB, resource.RLIMIT_AS: resource.RLIM_INFINITY}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limits[kind],) * 2)
    assert resources.memory_left() == 40 * MB
    with pytest.raises(MemoryError, match=r"the job needs 0\.05 GB, but 0\.0419 GB may be used; do less"):
        resources.require_memory(50e6, "the job", "do less")


def test_windows_is_asked_what_is_available(monkeypatch):
    def fill(status):
        assert status[0] == ctypes.sizeof(status) == 64
        status[1:5] = 900, 500, 2000, 700

    kernel = SimpleNamespace(kernel32=SimpleNamespace(GlobalMemoryStatusEx=fill))
    monkeypatch.setattr(ctypes, "windll", kernel, raising=False)
    monkeypatch.setattr(resources, "sys", SimpleNamespace(platform="win32"))
    assert resources.memory_left() == 500
