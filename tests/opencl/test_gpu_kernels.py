"""The forms of the GPU's kernels are chosen where they should be, and are right there."""

import json

import numpy as np
import pytest

import tenon
from benchmarks.synthetic import convnet, encoder, matmuls
from tests.accuracy import check_error, positive, softmax
from tests.blocks.weights import Weight
from tests.models import Graph, check
from tests.onnx.harness import Fed, apply, counting, same
from tests.opencl.drivers import python_on

LARGE_GPU = {"target": "opencl:gpu", "for_device": "nvidia-a100"}


def is_split(module):
    return any("_finish" in kernel.name for kernel in module.kernels)


def source_of(folder):
    return next(folder.glob("*kernels.cl")).read_text()


def test_few_results_split_k_among_groups_and_repeat_exactly():
    graph = Fed()
    y = graph.Relu(graph.Add(graph.MatMul(graph.noise(49, 2048), graph.weight(2048, 512)), [1.0]))
    module = check(graph.model(y), graph.feeds, **LARGE_GPU)
    assert is_split(module)
    np.testing.assert_array_equal(module.run(graph.feeds)[0], module.run(graph.feeds)[0])
    assert not is_split(tenon.compile(matmuls(8192, 512, 1024), **LARGE_GPU))


def test_a_split_product_of_open_rows_serves_any_number_with_aligned_vectors(tmp_path):
    graph = Graph()
    model = graph.model(graph.MatMul(graph.input("x", ("rows", 2048)), graph.weight(2048, 256)))
    dims = {"rows": tenon.Dim(typical=64)}
    module = tenon.compile(model, dims=dims, dump=tmp_path, **LARGE_GPU)
    assert is_split(module)
    assert "LOAD(__" not in source_of(tmp_path)
    for rows in (1, 150, 1100):
        x = graph.random.standard_normal((rows, 2048), np.float32)
        assert tenon.verify(model, module, inputs={"x": x}).passed


def test_slices_that_differ_in_alignment_do_not_share_code(tmp_path):
    graph = Fed()
    x = graph.noise(4099)
    outputs = [graph.Neg(graph.Slice(x, [start], [start + 4096])) for start in (0, 1)]
    module = check(graph.model(*outputs), graph.feeds, dump=tmp_path, **LARGE_GPU)
    assert len({kernel.name for kernel in module.kernels}) == 2
    assert source_of(tmp_path).count("LOAD(__") == 1


def test_a_long_softmax_may_have_parts_that_are_all_masked():
    graph = Fed()
    x = positive(graph, 2, 400_000)
    x[0, :300_000], x[1] = -np.inf, -np.inf
    module = tenon.compile(graph.model(graph.Softmax(graph.feed(x))), **LARGE_GPU)
    assert is_split(module)
    (y,) = module.run(graph.feeds)
    np.testing.assert_allclose(y[0], softmax(x[0].astype(np.float64)), rtol=2e-6)
    assert np.isnan(y[1]).all()


def test_attention_in_a_window_over_values_of_one_feature():
    zeros, window = 0 * counting(1, 1, 5, 1), {"left_window_size": 1, "right_window_size": 2}
    y = apply("opencl:gpu", "Attention", zeros, zeros, counting(1, 1, 5, 1), opset=25, **window)
    same(y.ravel(), [1, 1.5, 2.5, 3, 3.5])


def test_attention_over_many_keys_is_fused_split_and_accurate():
    graph = Fed()
    query, keys, values = (
        positive(graph, *shape) for shape in [(4, 16), (16, 20_001), (20_001, 16)]
    )
    scores = graph.MatMul(graph.feed(query), graph.feed(keys))
    y = graph.MatMul(graph.Softmax(scores), graph.feed(values))
    assert is_split(tenon.compile(graph.model(y), **LARGE_GPU))
    exact = softmax(query.astype(np.float64) @ keys) @ values
    check_error(graph, y, exact, "gpu_attention", **LARGE_GPU)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("rows", "algorithm"), [(1, "gpu_direct"), (256, "gpu_staged")])
def test_block_quantised_weights_are_read_as_they_are(bits, rows, algorithm):
    graph, weight = Fed(), Weight(512, 256, bits, zeros="packed")
    y = weight.matmul(graph, graph.noise(rows, 256))
    module = check(graph.model(y), graph.feeds, target="opencl:gpu")
    assert {kernel.schedule.split()[0] for kernel in module.kernels} == {algorithm}


@pytest.mark.parametrize("device", ["adreno-740", "mali-g610"])
@pytest.mark.parametrize("network", [convnet, encoder])
def test_a_phones_products_use_no_local_memory(device, network):
    kernels = tenon.compile(network(), target="opencl", for_device=device).kernels
    products = [kernel for kernel in kernels if kernel.kind in ("matmul", "conv", "attention")]
    assert products
    for kernel in products:
        assert kernel.schedule.startswith("gpu_direct ")
        assert "slices=1 " in kernel.schedule


@pytest.mark.parametrize(("device", "has_any"), [("intel-arc-a770", True), ("nvidia-a100", False)])
def test_subgroups_are_used_where_there_are_any(device, has_any, tmp_path):
    graph = Fed()
    x = positive(graph, 8, 4096)
    x[1, 77] = np.nan
    y = graph.ReduceMax(graph.feed(x), [1], keepdims=0)
    (found,) = graph.run(y, target="opencl", for_device=device, dump=tmp_path)
    np.testing.assert_array_equal(found, x.max(1))
    assert ("sub_group_reduce_max" in source_of(tmp_path)) == has_any


@pytest.mark.full
def test_subgroups_on_a_driver_that_has_them():
    """PoCL has none, and so runs the stand-ins."""
    finished = python_on(
        "intel", "-m", "pytest", f"{__file__}::test_subgroups_are_used_where_there_are_any"
    )
    assert finished.returncode == 0, finished.stdout


def test_the_schedules_of_released_records_still_apply(tmp_path):
    model, records = matmuls(40, 72, 64), tmp_path / "records.jsonl"
    tenon.tune(model, records, trials=0, target="opencl:gpu")
    record = json.loads(records.read_text().splitlines()[-1])
    tile = "group_columns=16 group_rows=16 rows=2 vectors=1 width=4"
    for schedule in (f"gpu_staged depth=64 unroll=4 {tile}", f"gpu_direct slices=1 {tile}"):
        records.write_text(json.dumps(record | {"schedule": schedule}) + "\n")
        (kernel,) = check(model, target="opencl:gpu", records=records).kernels
        assert kernel.tuned
        assert set(schedule.split()) < set(kernel.schedule.split())
