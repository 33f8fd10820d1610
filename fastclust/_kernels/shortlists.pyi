from .candidates import Candidates
from .clusters import Clusters
from .merge_order import Finder

class Shortlists(Finder):
    def __init__(
        self, clusters: Clusters, candidates: Candidates, exact: bool, most_members: int
    ) -> None: ...
