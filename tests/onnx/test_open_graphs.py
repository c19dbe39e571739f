"""Modules with open sizes against those compiled for one size, on random graphs.

TENON_SEEDS=1000:5000 picks the graphs for a long run, or for replaying one.
"""

import re

import onnx
import pytest

import tenon
from tests.onnx.harness import close, parametrize_seeds
from tests.onnx.open_graphs import OpenGraph


def pytest_generate_tests(metafunc):
    parametrize_seeds(metafunc, {"native": 12, "opencl": 1})


def test_open_graph(target, seed):
    made = OpenGraph(seed)
    model = made.graph.model(*made.outputs)
    print(*map(onnx.helper.printable_value_info, model.graph.input), sep="\n")
    print(*map(onnx.printer.to_text, model.graph.node), sep="\n")
    module = tenon.compile(model, target=target, threads=1 + seed % 2)
    drawn = {it.text: int(it) for it in made.values[0].shape if hasattr(it, "text")}
    anywhere = {name: made.dice.randint(1, 19) for name in drawn}
    small = {name: made.dice.choice([0, 1, 1, size]) for name, size in drawn.items()}
    for sizes in (drawn, anywhere, small):
        print(sizes)
        feeds = made.graph.feeds_at(sizes)
        if feeds is None:
            continue
        try:
            fixed = tenon.compile(model, shapes={name: it.shape for name, it in feeds.items()})
        except tenon.InputError as refusal:
            assert sizes is not drawn
            # A window that does not fit, say. With empty tensors, the open module may let it pass.
            names_an_empty_shape = re.search(r"shape \[(\d+, )*0\b", str(refusal))
            if all(it.size for it in feeds.values()) and not names_an_empty_shape:
                with pytest.raises(tenon.InputError):
                    module.run(feeds)
            continue
        for actual, expected in zip(module.run(feeds), fixed.run(feeds), strict=True):
            close(actual, expected)
