import pytest

from fastclust._core.routes import choose, forced, switched_off


def usual():
    return choose("job", unable=None, slow=False, quick=lambda: True, general=False)


def test_the_first_route_that_pays_is_taken_or_else_the_last_that_serves():
    assert usual() == "quick"
    assert choose("job", slow=False, general=False, unable=None) == "general"


def test_an_override_lasts_for_its_block_and_its_job():
    with forced("job", "slow"):
        assert usual() == "slow"
        assert choose("other job", slow=False, general=True) == "general"
    with switched_off("job", "quick"):
        assert usual() == "general"
    assert usual() == "quick"


@pytest.mark.parametrize(
    ("override", "route"), [(forced, "unable"), (forced, "typo"), (switched_off, "slow")]
)
def test_an_override_without_effect_is_an_error(override, route):
    with pytest.raises(LookupError, match=route), override("job", route):
        usual()
