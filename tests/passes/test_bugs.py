"""A broken invariant reaches the user as an error that says it is a bug, wherever it breaks."""

import tempfile

import broken_compiler  # built from BrokenCompiler.cpp
import pytest

import tenon
from tests.models import Graph


def compile_with(fault):
    graph = Graph()
    model = graph.model(graph.MatMul(graph.input("x", (4, 8)), graph.weight(8, 8)))
    with tempfile.TemporaryFile() as file:
        broken_compiler.compile(model.SerializeToString(), fault, file.fileno())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("importing", r"expected that this stage is sound \(BrokenCompiler.cpp:\d+\)"),
        ("optimising", "expected that this stage is sound"),
        ("generating", "expected that this stage is sound"),
        ("missing value", "a value is missing"),
        ("standard exception", "vector"),
        ("invalid attribute", "the parameters of a #tenon.layout are invalid"),
        ("invalid IR", "invalid after choose-schedules: .* to have the shape of"),
    ],
)
def test_a_bug_is_an_error_and_the_process_goes_on(fault, words):
    with pytest.raises(tenon.TenonError, match=f"a bug in Tenon.*{words}") as raised:
        compile_with(fault)
    assert not isinstance(raised.value, tenon.InputError)
    compile_with("none")
