"""For the build: translates several kernels to C in one process, since Cython is slow to start.

python translate.py PACKAGE FOLDER "PATH ..." OPTION ...
"""

import sys
from pathlib import Path

from Cython.Compiler.Main import setuptools_main as cython


def translate(module: str, source: Path, target: Path, options: list[str]) -> None:
    """A target that would not change is left alone, so that it is not compiled again."""
    fresh = target.with_suffix(".fresh.c")
    sys.argv[1:] = [*options, "--module-name", module, str(source), "--output-file", str(fresh)]
    cython()
    if target.exists() and target.read_bytes() == fresh.read_bytes():
        fresh.unlink()
    else:
        fresh.replace(target)


if __name__ == "__main__":
    package, folder, paths, *options = sys.argv[1:]
    for path in paths.split():
        source = Path(__file__).parent / f"{path}.pyx"
        translate(f"{package}.{path.replace('/', '.')}", source, Path(folder, f"{source.stem}.c"), options)
