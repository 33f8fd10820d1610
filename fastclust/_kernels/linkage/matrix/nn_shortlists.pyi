from ...neighbors.knn_lists import Candidates
from .lance_williams import Clusters
from .nn_chain import Finder

class Shortlists(Finder):
    def __init__(
        self, clusters: Clusters, candidates: Candidates, exact: bool, most_members: int
    ) -> None: ...
