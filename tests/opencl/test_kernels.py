"""What the printer and the launches could get wrong, on the device."""

import locale
import subprocess

import numpy as np
import pytest

import tenon
from benchmarks import synthetic, zoo
from tests.models import Graph, check


@pytest.fixture
def decimal_comma(tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "de")
    assert locale.str(0.5) == "0,5"
    yield
    locale.setlocale(locale.LC_NUMERIC, before)


def test_float_constants_are_exact_in_any_locale(decimal_comma):
    values = np.float32([0.1, -1 / 3, 2**-126, 3.4028235e38, -0.0, np.inf, -np.inf, np.nan])
    graph = Graph()
    position, result = graph.input("position", (len(values),), np.int32), graph.constant(7.0)
    for index, value in enumerate(values):
        result = graph.Where(graph.Equal(position, np.int32(index)), value, result)
    module = tenon.compile(graph.model(result), target="opencl:cpu")
    (found,) = module(np.arange(len(values), dtype=np.int32))
    np.testing.assert_array_equal(found.view(np.uint32), values.view(np.uint32))


@pytest.mark.parametrize(("dtype", "count"), [(np.int8, 23), (np.uint16, 1), (np.int64, 7)])
def test_integers_wrap_and_keep_their_signs(dtype, count):
    graph = Graph()
    limits = np.iinfo(dtype)
    a, b = graph.random.integers(limits.min, limits.max, (2, count), dtype)
    x, y = graph.input("x", (count,), dtype), graph.input("y", (count,), dtype)
    result = graph.Where(graph.Less(x, y), graph.Mul(x, y), graph.Max(graph.Sub(y, x), y))
    (found,) = tenon.compile(graph.model(result), target="opencl:cpu")(a, b)
    np.testing.assert_array_equal(found, np.where(a < b, a * b, np.maximum(b - a, b)))


def test_a_bad_index_fails_the_run_and_spoils_no_later_one(target):
    graph = Graph()
    table = np.arange(40, dtype=np.float32).reshape(5, 8)
    model = graph.model(graph.Gather(table, graph.input("index", (3,), np.int64)))
    module = tenon.compile(model, target=target)
    with pytest.raises(tenon.InputError, match="out of range"):
        module(np.array([0, 5, 1]))
    np.testing.assert_array_equal(module(np.array([4, -5, 1]))[0], table[[4, 0, 1]])


def test_only_a_module_with_doubles_needs_their_extension():
    def extensions(dtype):
        graph = Graph()
        model = graph.model(graph.Neg(graph.input("x", (4,), dtype)))
        return tenon.compile(model, target="opencl:gpu").manifest["target"].get("extensions")

    assert extensions(np.float32) is None
    assert extensions(np.float64) == ["cl_khr_fp64"]


def test_scratch_too_large_for_a_stack_goes_to_the_arena():
    graph = Graph()
    model = graph.model(graph.Softmax(graph.input("x", (5, 300_000))))
    module = check(model, target="opencl:cpu", threads=2)
    assert module.variants[0].arena_bytes >= 2 * 4 * 300_000


def test_variants_share_one_program():
    graph = Graph()
    model = graph.model(graph.MatMul(graph.input("x", ("tokens", 8)), graph.weight(8, 12)))
    assert len(check(model, target="opencl:gpu", dims={"tokens": [1, 9]}).variants) == 2


def test_a_model_of_reshapes_benchmarks_profiles_and_tunes(target, tmp_path):
    graph = Graph()
    flat = graph.Flatten(graph.Reshape(graph.input("x", (2, 3, 4)), [4, 6]), axis=0)
    module = check(graph.model(flat), target=target)
    assert module.benchmark(min_time=0.01).median > 0
    assert "elided" in str(module.profile(min_time=0.01))
    for each in (target, "native"):
        assert tenon.tune(graph.model(flat), records=tmp_path / "r.jsonl", target=each).trials == 0


@pytest.mark.full
@pytest.mark.parametrize("network", [synthetic.convnet, synthetic.encoder])
def test_small_networks_match(target, network):
    check(network(), target=target)


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["resnet18", "resnet50", "mobilenetv2", "bert", "minilm", "bert-90-16x1"]
)
def test_real_models_match(target, name):
    try:
        model = zoo.fetch(name, "torchscript")
    except zoo.Unavailable as error:
        pytest.skip(str(error))
    check(model, model.with_suffix(".npz"), target=target)


def test_one_module_serves_images_of_any_size(target):
    graph = Graph()
    x = graph.input("x", ("batch", 3, "height", "width"))
    x = graph.Conv(x, graph.weight(8, 3, 3, 3), pads=[1] * 4, strides=[2, 2])
    x = graph.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    model = graph.model(graph.Softmax(x))
    module = tenon.compile(model, target=target)
    for shape in [(1, 3, 1, 1), (2, 3, 9, 70), (3, 3, 33, 5)]:
        inputs = {"x": graph.random.standard_normal(shape, np.float32)}
        result = tenon.verify(model, module, inputs=inputs)
        assert result.passed, str(result)
