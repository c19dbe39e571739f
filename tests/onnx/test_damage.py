"""A damaged model is refused as bad input, or compiles: it never crashes, or trips a verifier."""

import contextlib
import random
import re
from pathlib import Path

import pytest

import tenon
from tenon.models.graph import all_graphs
from tests.fuzz import subjects
from tests.onnx.damage import damaged, damaged_anywhere
from tests.onnx.node_cases import as_array, cases

QUICKLY = {"threads": 1, "disabled_passes": ["choose-schedules"]}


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


def test_nonsense_in_what_the_node_tests_leave_out(full):
    models, refused = subjects.models(), 0
    seeds = range(len(models) * (4 if full else 1))
    for seed in seeds:
        print(seed)
        try:
            tenon.compile(damaged_anywhere(models[seed % len(models)], seed), **QUICKLY)
        except tenon.InputError:
            refused += 1
    assert 0.3 < refused / len(seeds) < 0.9


def test_every_operator_has_a_model_to_damage():
    page = (Path(__file__).parents[2] / "docs/operators.md").read_text()
    lines = page.partition("## Supported operators")[2].splitlines()
    listed = {line.split()[1] for line in lines if re.match(r"\| (?!Operator )", line)}
    listed |= {
        name
        for line in lines
        if re.fullmatch(r"[\w.]+(, [\w.]+)*", line)
        for name in line.split(", ")
    }
    models = [case.model for case in cases().values()] + subjects.models()
    nodes = [node for model in models for graph in all_graphs(model.graph) for node in graph.node]
    assert len(listed) > 200
    assert listed <= {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}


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
