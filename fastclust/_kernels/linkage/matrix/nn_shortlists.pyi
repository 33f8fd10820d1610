from ...neighbors.knn_lists import NeighborLists
from .lance_williams import Clusters
from .nn_chain import Finder

class Shortlists(Finder):
    def __init__(
        self, clusters: Clusters, candidates: NeighborLists, exact: bool, most_members: int
    ) -> None: ...
