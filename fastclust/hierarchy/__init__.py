"""The names of ``scipy.cluster.hierarchy`` and fastcluster, with their calls and results. It needs SciPy.

Those that are quicker or work at any depth here are our own. The rest are SciPy's.

>>> from fastclust import hierarchy
>>> Z = hierarchy.linkage([[0], [1], [5]], "average")
>>> hierarchy.fcluster(Z, 2, "maxclust").tolist()
[1, 1, 2]
"""

# ruff: noqa: F401, F403
from scipy.cluster import hierarchy as _scipy
from scipy.cluster.hierarchy import *

from ._dendrogram import dendrogram, set_link_color_palette
from ._linkages import (
    average,
    centroid,
    complete,
    fclusterdata,
    linkage,
    linkage_vector,
    median,
    single,
    ward,
    weighted,
)
from ._trees import cophenet, cut_tree, leaves_list, optimal_leaf_ordering

__all__ = ["linkage_vector"]
__all__ += _scipy.__all__
