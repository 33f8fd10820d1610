"""The names of ``scipy.cluster.hierarchy`` and fastcluster, with their calls and results. It needs SciPy.

Those that are quicker or work at any depth here are our own. The rest are SciPy's.

>>> from fastclust import hierarchy
>>> Z = hierarchy.linkage([[0], [1], [5]], "average")
>>> hierarchy.fcluster(Z, 2, "maxclust").tolist()
[1, 1, 2]
"""

from scipy.cluster.hierarchy import (
    ClusterNode,
    ClusterWarning,
    DisjointSet,
    correspond,
    fcluster,
    from_mlab_linkage,
    inconsistent,
    is_isomorphic,
    is_monotonic,
    is_valid_im,
    is_valid_linkage,
    leaders,
    maxdists,
    maxinconsts,
    maxRstat,
    num_obs_linkage,
    to_mlab_linkage,
    to_tree,
)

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

__all__ = [
    "ClusterNode",
    "ClusterWarning",
    "DisjointSet",
    "average",
    "centroid",
    "complete",
    "cophenet",
    "correspond",
    "cut_tree",
    "dendrogram",
    "fcluster",
    "fclusterdata",
    "from_mlab_linkage",
    "inconsistent",
    "is_isomorphic",
    "is_monotonic",
    "is_valid_im",
    "is_valid_linkage",
    "leaders",
    "leaves_list",
    "linkage",
    "linkage_vector",
    "maxRstat",
    "maxdists",
    "maxinconsts",
    "median",
    "num_obs_linkage",
    "optimal_leaf_ordering",
    "set_link_color_palette",
    "single",
    "to_mlab_linkage",
    "to_tree",
    "ward",
    "weighted",
]
