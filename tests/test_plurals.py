import pytest

import fastclust as fc


def test_one_of_a_thing_is_singular():
    fit = fc.kmeans([5], 1)
    assert "1 cluster of 1 row x 1 column\n" in repr(fit)
    assert "1 cluster of 1 row\n" in repr(fc.kmedoids([5], 1))
    assert "1 cluster of 1 row\n" in repr(fc.describe([5], [0]))
    with pytest.raises(ValueError, match="X has 2 columns, but"):
        fit.predict([[1, 2]])
    with pytest.raises(ValueError, match="X has 1 column, but"):
        fc.kmeans([[1, 2]], 1).predict([1])
    with pytest.raises(ValueError, match=r"only 1 leaf$"):
        fc.agglomerate([5]).cut(2)
    for cluster in fc.kmeans, fc.kmedoids:
        with pytest.warns(UserWarning, match="1 different row to cluster, which leaves 1 cluster empty"):
            cluster([5, 5], 2)
