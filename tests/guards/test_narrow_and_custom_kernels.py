"""Whole models of integers, blocks of weights, caches and tensor expressions, between guard pages.

tests/schedules guards each generator alone. These have what only a graph brings: prologues, fused
ranges, keys that threads share out, and a cache that is written in place.
"""

import numpy as np
import pytest

import tenon
from tests import quantized_models
from tests.blocks import weights
from tests.blocks.test_block_models import WIDTH, layer
from tests.deploy.cases import Case, case_of, runnable_targets
from tests.guards.test_guard_pages import run_cases
from tests.integer import products
from tests.onnx.test_decoders import LAYERS, PASTS, Layer
from tests.state.subjects import slow
from tests.te import programs, test_programs

TARGETS = ["native", slow("x86-64-v2")]


@pytest.fixture(params=TARGETS)
def target(request):
    if request.param not in ["native", *runnable_targets()]:
        pytest.skip("this CPU cannot run it")
    return request.param


@pytest.fixture
def guarded(target, tmp_path):
    """Runs cases that have one model."""
    return lambda *cases: run_cases(
        cases[0].model, cases, [case.inputs for case in cases], tmp_path, target
    )


@pytest.fixture
def guarded_like_a_module(guarded, target):
    """For models that round, so that only Tenon itself gives the same results."""

    def run(model, *arrays):
        module = tenon.compile(model, target=target, threads=2)
        feeds = [{module.inputs[0].name: array} for array in arrays]
        guarded(*(Case(model, feed, dict(module.run(feed).items())) for feed in feeds))

    return run


@pytest.mark.parametrize("make", [slow(make) for make in products.ALL])
def test_integer_products(guarded, make):
    guarded(make())


@pytest.mark.full
def test_integer_products_of_open_sizes(guarded):
    guarded(*(products.open_products(*sizes) for sizes in [(1, 1, 3), (7, 33, 9), (67, 130, 18)]))


@pytest.mark.full
@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_a_quantised_encoder(guarded_like_a_module, form):
    model = quantized_models.quantized(quantized_models.encoder("tokens", width=22), form)
    guarded_like_a_module(model, *(np.arange(count)[None] for count in (1, 3, 7, 17, 67)))


@pytest.mark.parametrize("form", [slow("dynamic"), slow("QDQ")])
def test_a_quantised_network_of_convolutions(guarded_like_a_module, form):
    model = quantized_models.quantized(quantized_models.residual_network("batch", 19), form)
    guarded_like_a_module(model, *programs.floats((1, 3, 16, 16), (3, 3, 16, 16)))


@pytest.mark.parametrize("level", [slow(0), slow(4)])
def test_awkward_blocks_of_weights(guarded, level):
    guarded(*(weights.products(rows, level) for rows in (1, 2, 3, 7, 33)))


@pytest.mark.parametrize("level", [slow(0), 4])
def test_a_layer_with_blocks_of_weights(guarded_like_a_module, level):
    shapes = [(1, 1, WIDTH), (1, 3, WIDTH), (2, 17, WIDTH)]
    guarded_like_a_module(layer(level), *programs.floats(*shapes))


@pytest.mark.parametrize("name", ["packed_rotary", slow("everything"), slow("halves")])
def test_attention_over_a_cache_in_a_state(name, target, tmp_path):
    attention, cases, shaped = Layer(**LAYERS[name]), [], []
    for step in [(1, 0, [1]), (9, 0, [9, 4]), (1, 37, [38]), (1, 18, [19, 7]), (5, 40, [5])]:
        case = case_of(attention.model, attention.feeds(*step))
        # The state comes last, with its length outermost.
        passed = {key: array for key, array in case.inputs.items() if key not in PASTS}
        stored = {key: np.moveaxis(case.inputs[key], 2, 0) for key in PASTS}
        cases.append(Case(case.model, passed | stored, {"y": case.expected["y"]}))
        shaped.append(passed | {key: case.inputs[key] for key in PASTS})
    (tmp_path / "has_cache").touch()
    run_cases(attention.model, cases, shaped, tmp_path, target)


def blur(te, x):
    """It reads outside of `x`, but only where that does not count."""
    (rows, columns), k = x.shape, te.reduce_axis(3)

    def element(i, j):
        at = j + k - 1
        return te.max(te.where((at >= 0) & (at < columns), x[i, at], 0.0), k)

    return te.compute((rows, columns), element)


def distances(te, x):
    (rows, columns), k = x.shape, te.reduce_axis(x.shape[1])
    return te.compute((rows, rows), lambda i, j: te.min(abs(x[i, k] - x[j, columns - 1 - k]), k))


@pytest.mark.parametrize("build", [blur, distances, slow(test_programs.softmax)])
def test_tensor_expressions_of_open_sizes(guarded_like_a_module, build):
    arrays = programs.floats((1, 1), (3, 7), (9, 17), (33, 8))
    guarded_like_a_module(programs.program_of(build, arrays[:1], [("m", "n")]), *arrays)
