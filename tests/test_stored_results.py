"""Results stay those of version 0.1.0, which wrote fixtures/results.json, up to rounding."""

import json

import pytest
from numpy.testing import assert_allclose

from .stored_results import FILE, cases

STORED = json.loads(FILE.read_text())
CASES = {name: (data, call) for name, data, call in cases()}


@pytest.mark.parametrize("name", CASES)
def test_a_result_is_the_stored_one(name):
    data, call = CASES[name]
    assert_allclose(call(data()), STORED[name], rtol=1e-8)
