"""Whole models in every form that ONNX Runtime's quantisers write."""

import itertools

import numpy as np
import pytest

import tenon
from tests.models import check
from tests.quantized_models import (
    Layers,
    branching_network,
    encoder,
    quantized,
    recurrent_network,
    residual_network,
)

ASYMMETRIC = {"extra_options": {"WeightSymmetric": False}}
SYMMETRIC = {"extra_options": {"ActivationSymmetric": True}}
FORMS = {
    "qdq": ("QDQ", "u1", "i1", {"per_channel": True}),
    "qdq-signed": ("QDQ", "i1", "i1", SYMMETRIC),
    "qdq-unsigned": ("QDQ", "u1", "u1", {"per_channel": True, **ASYMMETRIC}),
    "operators": ("QOperator", "u1", "i1", {}),
    "operators-signed": ("QOperator", "i1", "i1", {"per_channel": True}),
    "operators-unsigned": ("QOperator", "u1", "u1", {}),
    "dynamic": ("dynamic", "u1", "i1", {}),
    "dynamic-unsigned": ("dynamic", "u1", "u1", {}),
}


def in_form(model, name):
    *arguments, options = FORMS[name]
    return quantized(model, *arguments, **options)


def kinds_of(module):
    return [kernel.name.partition("_")[0] for kernel in module.kernels]


def networks_in_forms():
    """Without --full, each form is tried on one network, and each network in a few forms."""
    networks = [branching_network, residual_network, encoder]
    for (row, network), (column, form) in itertools.product(enumerate(networks), enumerate(FORMS)):
        yield pytest.param(network, form, marks=[] if column % 3 == row else [pytest.mark.full])


@pytest.mark.parametrize(("network", "form"), list(networks_in_forms()))
def test_every_form_matches_onnx_runtime(target, network, form):
    check(in_form(network(), form), target=target)


@pytest.mark.parametrize(
    ("weights", "direction", "per_channel"),
    [("i1", "bidirectional", True), ("u1", "forward", False)],
)
def test_a_dynamically_quantised_lstm(target, weights, direction, per_channel):
    model = quantized(
        recurrent_network(direction), "dynamic", "u1", weights, per_channel=per_channel
    )
    assert "DynamicQuantizeLSTM" in [node.op_type for node in model.graph.node]
    module = check(model, target=target, rtol=1e-5)
    products = [kernel for kernel in module.kernels if kernel.name.startswith("matmul")]
    if target == "native":  # the schedule of an integer kernel ends in its dot product
        assert all("_" in kernel.schedule.partition(" ")[0] for kernel in products)


@pytest.mark.parametrize("form", ["qdq-signed", "operators"])
def test_only_the_input_is_converted_by_a_kernel_of_its_own(form):
    model = in_form(residual_network(), form)
    for target in ("x86-64-v3", "aarch64"):
        kinds = kinds_of(tenon.compile(model, target=target))
        assert sorted(kinds) == ["conv", "conv", "depthwise", "map", *["matmul"] * 3, "pool"]


def test_activations_are_bytes_between_layers(tmp_path):
    tenon.compile(in_form(residual_network(), "qdq"), dump=tmp_path)
    (dump,) = tmp_path.glob("*fuse-epilogues.mlir")
    kernels = [line for line in dump.read_text().splitlines() if line.endswith("then {")]
    assert [line.endswith("xi8> then {") for line in kernels[:-1]] == [True] * (len(kernels) - 1)
    assert len(kernels) >= 6


@pytest.mark.parametrize("form", ["dynamic", "dynamic-unsigned"])
def test_projections_merge_and_attention_forms(form):
    module = tenon.compile(in_form(encoder(), form))
    assert any(kernel.name.startswith("matmul_12x32x96") for kernel in module.kernels)
    assert kinds_of(module).count("attention") == 1
    assert kinds_of(module).count("normalize") == 2


@pytest.mark.parametrize(
    "form", ["qdq", "dynamic", pytest.param("operators-unsigned", marks=pytest.mark.full)]
)
def test_open_sizes(form):
    random = np.random.default_rng(0)
    text, images = in_form(encoder("tokens"), form), in_form(residual_network("batch"), form)
    module = tenon.compile(text)
    for tokens in (33, 1, 7):
        assert tenon.verify(text, module, inputs={"ids": random.integers(0, 100, (1, tokens))})
    module = tenon.compile(images)
    for batch in (3, 1):
        x = random.standard_normal((batch, 3, 16, 16), np.float32)
        assert tenon.verify(images, module, inputs={"x": x})


@pytest.mark.parametrize("form", ["qdq", "operators-unsigned", "dynamic"])
def test_a_module_is_hardly_larger_than_its_file(tmp_path, form):
    model = in_form(residual_network(width=384), form)
    tenon.compile(model, algorithms={"winograd": False}).save(tmp_path / "module.so")
    assert (tmp_path / "module.so").stat().st_size < 1.1 * model.ByteSize()


@pytest.mark.parametrize("form", ["qdq", "dynamic", "dynamic-unsigned"])
def test_pruned_weights_are_found_sparse(form):
    graph = Layers()
    dense = graph.finish(graph.dense(graph.input("x", (64, 256)), 256, 256))
    module = check(in_form(tenon.prune(dense, sparsity=0.95, block=(16, 1)).model, form))
    assert any(kernel.sparse for kernel in module.kernels)


@pytest.mark.full
@pytest.mark.parametrize(("network", "form"), [(residual_network, "qdq"), (encoder, "dynamic")])
def test_tuned_schedules_apply(tmp_path, network, form):
    model, options = in_form(network(), form), {"records": tmp_path / "records.jsonl", "threads": 1}
    assert tenon.tune(model, trials=8, **options).failures == 0
    assert any(kernel.tuned for kernel in check(model, require_tuned=True, **options).kernels)
