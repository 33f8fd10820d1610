"""A host package ships a copy of fastclust, by the steps in docs/vendoring.md."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
VENDORED = "host._vendor.fastclust"
BUILT = shutil.ignore_patterns("portable", "baseline", "avx*", "dotprod", "*.so")
# One unoptimised variant builds in a fraction of the time.
QUICK_BUILD = "fastclust_variants = ['baseline']\n"
UNOPTIMISED_COMPILER = '#!/bin/sh\nexec {} "$@" -O0\n'


def run(*command, folder, **environment):
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_host(folder, last_kernel=None):
    """The wheel of a host whose build files are those that the docs show."""
    blocks = dict(
        re.findall(r"```(toml|meson)\n(.*?)```", (ROOT / "docs/vendoring.md").read_text(), re.DOTALL)
    )
    shutil.copytree(ROOT / "fastclust", folder / "host/_vendor/fastclust", ignore=BUILT)
    if last_kernel:
        listing = folder / "host/_vendor/fastclust/_kernels/kernels.txt"
        listing.write_text("".join(listing.read_text().partition(f"{last_kernel}\n")[:2]))
    (folder / "host/__init__.py").write_text("from ._vendor import fastclust\n")
    (folder / "pyproject.toml").write_text(blocks["toml"])
    (folder / "meson.build").write_text(blocks["meson"].replace("subdir(", QUICK_BUILD + "subdir("))
    compiler = folder / "quick-cc"
    compiler.write_text(UNOPTIMISED_COMPILER.format(os.environ.get("CC", "cc")))
    compiler.chmod(0o755)
    tools = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    run(
        sys.executable,
        "-c",
        "import mesonpy; mesonpy.build_wheel('.')",
        folder=folder,
        PATH=tools,
        CC=str(compiler),
    )
    return next(folder.glob("*.whl"))


def test_the_first_kernels_of_a_vendored_copy_build_and_cimport_each_other(tmp_path):
    with zipfile.ZipFile(build_host(tmp_path / "source", "rows/row_reader")) as wheel:
        wheel.extractall(tmp_path)
    code = f"from {VENDORED}._kernels.rows.row_reader import Gather; print(Gather.__base__.__module__)"
    printed = run(sys.executable, "-c", code, folder=tmp_path, FASTCLUST_CPU="")
    assert printed == f"{VENDORED}._kernels.core.dispatcher\n"


@pytest.mark.packaging
def test_a_vendored_copy_works_alone_and_beside_an_installed_one(tmp_path):
    site = tmp_path / "site"
    with zipfile.ZipFile(build_host(tmp_path / "source")) as wheel:
        assert all(name.startswith("host") for name in wheel.namelist())
        assert "host/_vendor/fastclust/LICENSE" in wheel.namelist()
        wheel.extractall(site)
    environment = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
        "FASTCLUST_CPU": "",
    }
    for packages in [VENDORED, "fastclust"], ["fastclust", VENDORED]:
        printed = run(sys.executable, ROOT / "tests/both_jobs.py", *packages, folder=tmp_path, **environment)
        assert printed.count(" works") == 2
    alone = "import sys, host; host.fastclust.kmeans([0, 1, 5], 2); print('fastclust' in sys.modules)"
    assert run(sys.executable, "-c", alone, folder=tmp_path, **environment) == "False\n"
