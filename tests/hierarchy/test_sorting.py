import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastclust._core.threads import ThreadPool
from fastclust._hierarchy.merges import Merges

LENGTHS = {
    "lognormal": lambda rng, n: rng.lognormal(0, 20, n),
    "few values": lambda rng, n: rng.choice([-0.0, 0.0, 1.0, 1e300], n),
    "last bits": lambda rng, n: 1 + rng.integers(n + 1, size=n) * 2.0**-52,
    "falling": lambda rng, n: np.arange(n, 0, -1.0),
}


@pytest.mark.parametrize("n", [0, 1, 25, 1000, 40_000])
@pytest.mark.parametrize("kind", LENGTHS)
def test_edges_go_by_length_and_then_by_place_or_by_rows(kind, n):
    rng = np.random.default_rng(0)
    lengths, pairs = LENGTHS[kind](rng, n), rng.integers([50, 2**31], size=(n, 2))
    for by_row in False, True:
        order = np.lexsort([*pairs.T[::-1], lengths] if by_row else [lengths])
        with ThreadPool(3) as pool:
            found = Merges(pairs, lengths).by_height(pool, by_row)
        assert_array_equal(found[0], pairs[order])
        assert_array_equal(found[1], lengths[order])
