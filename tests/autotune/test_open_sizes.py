"""Tuning a model whose sizes are open, or whose kernels run in a loop."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from tests.autotune.subjects import read
from tests.models import Graph, check


def encoder(batch="batch", length="length"):
    graph = Graph()
    hidden = graph.Tanh(graph.MatMul(graph.input("x", (batch, length, 24)), graph.weight(24, 40)))
    return graph.model(graph.MatMul(hidden, graph.weight(40, 16, scale=0.1)))


def test_one_set_of_records_serves_every_size_bound_and_name(records):
    result = tenon.tune(
        encoder(), records, trials=6, threads=2, dims={"length": tenon.Dim(typical=20)}
    )
    assert (result.trials, result.failures, result.checked) == (6, 0, True)
    dims = {"rows": tenon.Dim(min=1, max=300, typical=90)}
    module = check(encoder("n", "rows"), records=records, require_tuned=True, threads=2, dims=dims)
    assert [kernel.tuned for kernel in module.kernels] == [True, True]


def test_random_schedules_are_right_at_each_size_that_is_measured(records):
    tenon.tune(encoder(), records, trials=8, strategy="random", threads=2)
    assert {line["status"] for line in read(records)} == {"ok"}


def test_given_inputs_decide_the_sizes(records):
    x = np.ones((2, 5, 24), np.float32)
    assert tenon.tune(encoder(), records, trials=2, threads=1, inputs={"x": x}).failures == 0
    with pytest.raises(
        tenon.InputError, match=r"must be float32\[2, 5, 24\], but is float32\[2, 5, 3\]"
    ):
        tenon.tune(encoder(), records, trials=2, inputs={"x": x[..., :3]})


def test_a_kernel_in_a_loop_counts_as_often_as_it_runs(records):
    step = Graph()
    state = step.input("state", (4, 32))
    step.input("item", (4, 32))
    following = step.Tanh(step.Add(step.MatMul(state, step.weight(32, 32, scale=0.1)), "item"))
    result = helper.make_tensor_value_info(following, TensorProto.FLOAT, None)
    body = helper.make_graph(step.nodes, "step", step.inputs, [result], step.initializers)
    graph = Graph()
    operands = graph.input("first", (4, 32)), graph.input("items", ("steps", 4, 32))
    model = graph.model(graph.Scan(*operands, body=body, num_scan_inputs=1, name="scan"))
    dims = {"steps": tenon.Dim(typical=50)}
    tasks = tenon.extract_tasks(model, threads=1, dims=dims)
    assert [task.count for task in tasks if task.kind == "matmul"] == [50]
    result = tenon.tune(model, records, trials=3, threads=1, dims=dims)
    assert (result.failures, result.checked) == (0, True)


def test_a_model_that_fails_at_other_sizes_is_tuned_at_its_typical_ones(records):
    graph = Graph()
    positions = graph.CumSum(graph.input("mask", (1, "length"), np.int64), 1)
    rows = graph.Gather(graph.weight(130, 8), positions)
    result = tenon.tune(graph.model(graph.MatMul(rows, graph.weight(8, 8))), records, trials=2)
    assert (result.trials, result.failures, result.checked) == (2, 0, True)


def test_each_variant_of_a_model_with_state_is_tuned(records):
    graph = Graph()
    product = graph.MatMul(graph.input("x", ("batch", 8)), graph.weight(8, 8))
    following = graph.Add(product, graph.input("sum", ("batch", 8)))
    model = graph.model(graph.Neg(following), following)
    options = {"state": {"sum": following}, "dims": {"batch": [1, 4]}, "threads": 1}
    tenon.tune(model, records, trials=0, **options)
    module = tenon.compile(model, records=records, require_tuned=True, **options)
    assert [variant.kernels[0].tuned for variant in module.variants] == [True, True]
