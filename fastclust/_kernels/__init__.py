"""Compiled loops, loaded in the best variant that this CPU runs.

Kernels take checked input, a range of rows and output buffers. They never start a thread.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)

from .cpu import supported_variants

# A kernel stands after those that it cimports.
_VECTOR_KERNELS = (
    "reader",
    "canonical",
    "centers",
    "every_pair",
    "screen",
    "byte_screen",
    "sparse_screen",
    "sparse_lanes",
    "bounds",
    "seeding",
    "tally",
    "medians",
    "members",
    "sparse_tally",
    "surveys",
    "kdtree",
    "packing",
    "short_screen",
    "leaf_scores",
    "leaf_scan",
    "leaf_search",
    "leaf_seeding",
    "sparse_seeding",
    "hartigan",
    "random_swaps",
    "leaf_paths",
    "source",
    "tiled_gaps",
    "formulas",
    "silhouette",
    "clusters",
    "merge_order",
    "lazy_matrix",
    "transforms",
    "means",
    "sparse_means",
    "neighbors",
    "forest",
    "boruvka",
    "prim",
    "merging",
    "scanner",
    "packed",
    "boxed",
    "listed",
)
# These variants hold only the kernels of integer dot products, and take the rest from another.
_EXTENDS = {"avxvnni": "avx2", "avx512vnni": "avx512", "dotprod": "baseline"}

VARIANTS = tuple(name for name in supported_variants() if find_spec(f"{__name__}.{name}"))
VARIANT = os.environ.get("FASTCLUST_CPU", "").lower() or VARIANTS[-1]
if VARIANT not in VARIANTS:
    raise ImportError(f"FASTCLUST_CPU is {VARIANT!r}, but this CPU and build offer {', '.join(VARIANTS)}")

for _kernel in _VECTOR_KERNELS:
    _folder = VARIANT if find_spec(f"{__name__}.{VARIANT}.{_kernel}") else _EXTENDS[VARIANT]
    globals()[_kernel] = sys.modules[f"{__name__}.{_kernel}"] = import_module(
        f".{_folder}.{_kernel}", __name__
    )
