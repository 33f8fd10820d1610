"""Compiled loops, loaded in the best variant that this CPU runs.

Kernels take checked input, a range of rows and output buffers. They never start a thread. The binaries lie in
a folder for each variant, and each is entered in `sys.modules` under the name of its source.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)

# These variants hold only the kernels of integer dot products, and take the rest from another.
_EXTENDS = {"avxvnni": "avx2", "avx512vnni": "avx512", "dotprod": "baseline"}

_supported = import_module(".portable.cpu", __name__).supported_variants()
VARIANTS = tuple(name for name in _supported if find_spec(f"{__name__}.{name}"))
VARIANT = os.environ.get("FASTCLUST_CPU", "").lower() or VARIANTS[-1]
if VARIANT not in VARIANTS:
    raise ImportError(f"FASTCLUST_CPU is {VARIANT!r}, but this CPU and build offer {', '.join(VARIANTS)}")


def _load_kernels() -> None:
    folders = {"portable": "portable", "vector": _EXTENDS.get(VARIANT, VARIANT), "dot": VARIANT}
    with open(os.path.join(os.path.dirname(__file__), "kernels.txt"), encoding="utf-8") as listing:
        for kind, path in (line.split() for line in listing if line.strip() and line[0] != "#"):
            binary = import_module(f".{folders[kind]}.{path.rpartition('/')[2]}", __name__)
            sys.modules[f"{__name__}.{path.replace('/', '.')}"] = binary


_load_kernels()
