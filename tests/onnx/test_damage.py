"""A damaged model is refused as bad input, or compiles: it never crashes, or trips a verifier."""

import contextlib
import random

import pytest

import tenon
from tests.onnx.damage import damaged
from tests.onnx.node_cases import as_array, cases


@pytest.fixture
def seeds(full):
    return range(20_000 if full else 200)


def test_nonsense_in_nodes(seeds):
    plain = [case for name, case in cases().items() if "expanded" not in name]
    refused = 0
    for seed in seeds:
        case = random.Random(seed).choice(plain)
        model = damaged(case.model, [as_array(it) for it in case.data_sets[0][0]], seed)
        print(seed, case.name)
        try:
            tenon.compile(model, threads=1)
        except tenon.InputError:
            refused += 1
    assert 0.3 < refused / len(seeds) < 0.9


def test_flipped_bytes(seeds):
    whole = cases()["scan9_sum"].model.SerializeToString()
    outcomes = set()
    for seed in seeds:
        dice, content = random.Random(seed), bytearray(whole)
        content[dice.randrange(len(content))] = dice.randrange(256)
        with contextlib.suppress(tenon.InputError):
            module = tenon.compile(bytes(content), threads=1)
            outcomes.add(len(module.outputs))
    assert 2 in outcomes
