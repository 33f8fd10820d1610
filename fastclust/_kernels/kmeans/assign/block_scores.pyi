from numpy import ndarray

from ...distances.centers import Centers
from ...filters.row_blocks import RowBlocks

MOST_COLUMNS: int

class BlockScorer:
    def __init__(self, blocks: RowBlocks, centers: Centers) -> None: ...
    def bounds(self, block: int) -> ndarray: ...
