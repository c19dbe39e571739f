"""Large results share memory with earlier ones only once those are gone."""

import numpy as np
import pytest

import tenon
from tests.models import Graph


@pytest.fixture
def negate():
    graph = Graph()
    model = graph.model(graph.Neg(graph.input("x", ("rows", 1024))))
    module = tenon.compile(model, dims={"rows": [16, 64]})
    return lambda value, rows=16: module(np.full((rows, 1024), value, np.float32))[0]


def test_a_loop_takes_turns_between_two_blocks(negate):
    owners = set()
    for value in range(6):
        result = negate(value)
        assert (result == -value).all()
        assert not result.flags.owndata
        owners.add(result.ctypes.data)
    assert len(owners) == 2


@pytest.mark.parametrize(
    "keep", [lambda y: y, lambda y: y[3:].T, memoryview, np.from_dlpack, lambda y: y.flat]
)
def test_whatever_refers_to_a_result_keeps_it(negate, keep):
    kept = [keep(negate(value)) for value in range(5)]
    for value, each in enumerate(kept):
        assert (np.asarray(each) == -value).all()


def test_variants_of_other_sizes_take_turns(negate):
    for value, rows in enumerate([16, 64, 16, 64, 64, 16]):
        np.testing.assert_array_equal(negate(value, rows), np.full((rows, 1024), -value))
