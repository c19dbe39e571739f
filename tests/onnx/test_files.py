"""Files as exporters write them, and files that are something else."""

import pickle
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from tests.models import Graph
from tests.onnx.harness import Fed, counting, floats, refusal, same, single

WEIGHT = counting(100)


def adding(tensor, as_node=False):
    """x + the tensor, which is an initializer or a Constant node."""
    graph = Graph()
    x = graph.input("x", [1], helper.tensor_dtype_to_np_dtype(tensor.data_type))
    if as_node:
        return graph.model(graph.Add(x, graph.Constant(value=tensor)))
    graph.initializers.append(tensor)
    return graph.model(graph.Add(x, tensor.name))


def external(**entries):
    tensor = TensorProto(name="w", dims=[100], data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def saved(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("as_node", [False, True])
def test_external_data_is_relative_to_the_model(target, tmp_path, as_node):
    path = saved(adding(external(location="data/w.bin", offset=3), as_node), tmp_path / "m.onnx")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"odd" + WEIGHT.tobytes())
    same(tenon.compile(path, target=target)(floats([1]))[0], WEIGHT + 1)


def test_external_data_beyond_four_gigabytes(tmp_path):
    with open(tmp_path / "w.bin", "wb") as file:
        file.seek(5 << 30)  # a hole, which takes no room
        file.write(WEIGHT.tobytes())
    path = saved(
        adding(external(location="w.bin", offset=5 << 30, length=400)), tmp_path / "m.onnx"
    )
    same(tenon.compile(path)(floats([1]))[0], WEIGHT + 1)


def test_external_data_through_the_links_of_a_hub_cache(tmp_path):
    saved(adding(external(location="model.onnx_data")), tmp_path / "blobs/aa")
    (tmp_path / "blobs/bb").write_bytes(WEIGHT.tobytes())
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/aa")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/bb")
    same(tenon.compile(snapshot / "model.onnx")(floats([1]))[0], WEIGHT + 1)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../w.bin"}, "relative path inside the model's folder"),
        ({"location": "sub/../../w.bin"}, "relative path inside the model's folder"),
        ({"location": "{folder}/w.bin"}, "relative path inside the model's folder"),
        ({}, "relative path inside the model's folder"),
        ({"location": "gone.bin"}, "gone.bin' is missing"),
        ({"location": "w.bin", "offset": 4}, "needs 400 bytes at offset 4"),
        ({"location": "w.bin", "offset": 2**64 - 1}, "which has only 400"),
        ({"location": "w.bin", "offset": -4}, "not a number of bytes"),
        (
            {"location": "w.bin", "length": 40},
            "holds 40 bytes, but float32 of shape [100] takes 400",
        ),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    entries = {key: str(value).format(folder=tmp_path) for key, value in entries.items()}
    path = saved(adding(external(**entries)), tmp_path / "model/m.onnx")
    for folder in (tmp_path, path.parent):
        (folder / "w.bin").write_bytes(WEIGHT.tobytes())
    text = refusal(path)
    assert "tensor 'w'" in text and message in text


def test_external_data_needs_a_path():
    assert "give the path" in refusal(adding(external(location="w.bin")))


@pytest.mark.parametrize("dtype", "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split())
def test_typed_fields(target, dtype):
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    values = np.array([limits.min, 3, limits.max], dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [3], values)
    assert not tensor.raw_data
    same(tenon.compile(adding(tensor), target=target)(np.zeros(1, dtype))[0], values)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(target, indices):
    graph = Graph()
    model = graph.model(graph.Add(graph.input("x", [1]), "w"))
    values, where = (
        numpy_helper.from_array(floats(7, 8), "w"),
        numpy_helper.from_array(np.array(indices)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, where, [2, 3]))
    same(tenon.compile(model, target=target)(floats([0]))[0], [[0, 7, 0], [0, 0, 8]])
    model.graph.sparse_initializer[0].dims[1] = 2
    assert "sparse tensor 'w' has index" in refusal(model)


def test_an_untidy_graph(target):
    graph = Graph()
    x, _ = graph.input("x", [2]), graph.input("unused", [3])
    graph.input(graph.constant([10.0, 20.0], "w"), [2])
    graph.node("NoSuchOperator", x)
    total = graph.Add(x, "w")
    model = graph.model(graph.Neg(total, domain="ai.onnx"))
    model.graph.node.reverse()
    model.opset_import[1].version = 21
    model.graph.value_info.append(helper.make_tensor_value_info(total, TensorProto.INT8, [9, 9]))
    module = tenon.compile(model, target=target)
    assert [port.name for port in module.inputs] == ["x", "unused"]
    same(module(floats(1, 2), floats(0, 0, 0))[0], [-11, -22])
    module = tenon.compile(model, target=target, constants={"w": floats(1, 1)})
    same(module(floats(1, 2), floats(0, 0, 0))[0], [-2, -3])


def test_local_functions(target):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "my": 1]>
        main (float[2] x) => (y, z) {
            y = my.Twice(x)
            z = my.Twice<slope = 0.25>(x)
        }
        <domain: "my", opset_import: ["": 21, "my": 1]>
        Twice<slope: float = 0.5>(x) => (y) {
            t = my.Leak<a = @slope>(x)
            y = my.Leak<a = @slope>(t)
        }
        <domain: "my", opset_import: ["": 10]>
        Leak<a>(x, top) => (y) {
            t = LeakyRelu<alpha: float = @a>(x)
            y = Clip<max = 3.0>(t)
        }""")
    y, z = tenon.compile(model, target=target)(floats(-16, 5))
    same(y, [-4, 3])
    same(z, [-1, 3])


@pytest.mark.parametrize(
    ("extent", "name"), [("batch", "batch"), (-1, "x[0]"), (None, "x[0]"), ("?", "x[0]")]
)
def test_an_unknown_dimension(extent, name):
    graph = Graph()
    model = graph.model(graph.Neg(graph.input("x", [extent, 2])))
    assert tenon.compile(model).outputs[0].shape == (name, 2)
    assert tenon.compile(model, shapes={"x": (3, 2)}).outputs[0].shape == (3, 2)


def test_dimensions_follow_from_shapes_and_sums():
    graph = Graph()
    inputs = graph.input("a", ["past"]), graph.input("b", ["past + 1"]), graph.input("c", None)
    model = graph.model(graph.Concat(*inputs, axis=0))
    assert "the rank of input 'c' is unknown" in refusal(model, dims={"past": 2})
    assert tenon.compile(model, shapes={"a": (4,), "c": (1,)}).outputs[0].shape == (10,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"m": 1}}, "no input has a dimension 'm'; the named dimensions are 'n'"),
        ({"shapes": {"y": (1, 2)}}, "no input 'y'; its inputs are 'x'"),
        ({"shapes": {"x": (1, 3)}}, "was given shape [1, 3], but the model declares [n, 2]"),
        ({"shapes": {"x": (1, 2)}, "dims": {"n": 5}}, "dims= binds its names"),
        (
            {"constants": {"x": np.zeros((1, 2), "i4")}},
            "is int32; convert it with .astype('float32')",
        ),
        ({"dims": {"n": 1}, "outputs": ["z"]}, "gives the tensor 'z'"),
    ],
)
def test_options_that_do_not_fit(options, message):
    graph = Graph()
    assert message in refusal(graph.model(graph.Neg(graph.input("x", ["n", 2]))), **options)


def test_any_name_works(target):
    names = ["a:0", "a/0", "0", "kernel", "größe 数", 'say "hi"\\', "x\n*/ #error", "{0}%s"]
    graph = Fed()
    outputs = [
        graph.Softmax(graph.feed(floats([0] * count), name), name=name, outputs=[name + name])
        for count, name in enumerate(names, 1)
    ]
    module = tenon.compile(graph.model(*outputs), target=target)
    results = module.run(graph.feeds)
    for count, name in enumerate(names, 1):
        same(results[name + name], [1 / count] * count)
    assert all(kernel.name.isascii() and kernel.name.isidentifier() for kernel in module.kernels)


def test_nodes_get_distinct_names():
    graph = Fed()
    x = graph.noise(4, 4)
    for index in range(4):
        x = graph.Softmax(x, axis=index % 2)
    for node, name in zip(graph.nodes, ["", "twin", "twin", "Softmax_0"], strict=True):
        node.name = name
    names = [name for kernel in tenon.compile(graph.model(x)).kernels for name in kernel.nodes]
    assert len(set(names)) == 4 and names[1::2] == ["twin", "Softmax_0"]


def checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return path.read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda _: b"", "it is empty"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "Git LFS pointer"),
        (checkpoint, "PyTorch checkpoint"),
        (lambda _: pickle.dumps({"weight": 1}, protocol=2), "PyTorch checkpoint"),
        (lambda _: b"<!doctype html>", "web page"),
        (
            lambda _: adding(numpy_helper.from_array(WEIGHT, "w")).SerializeToString()[:200],
            "cut short",
        ),
    ],
)
def test_a_file_that_is_no_model(tmp_path, content, message):
    path = tmp_path / "m.onnx"
    path.write_bytes(content(path))
    assert f"'{path}' is not an ONNX model" in refusal(path)
    assert message in refusal(path) and message in refusal(path.read_bytes())


def test_a_path_that_is_no_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "gone.onnx")
    assert "Is a directory" in refusal(tmp_path)


def test_every_unsupported_operator_is_listed_at_once():
    graph = Graph()
    x = graph.input("x", ["unbound"])
    y = graph.Frobnicate(graph.Frobnicate(x, name="first"))
    text = refusal(graph.model(graph.Relu(graph.Warp(y, name="last", domain="acme"))))
    assert "Frobnicate, in node 'first' and 1 more" in text
    assert "acme.Warp, in node 'last'" in text


def test_an_axis_that_must_be_known_is_refused_with_the_fix():
    graph, outputs = single("DFT", counting(1, 2, 1), None, np.array(1))
    assert "constants={'x1': ...}" in refusal(graph.model(*outputs))
    module = tenon.compile(graph.model(*outputs), constants={"x1": np.array(1)})
    same(module(counting(1, 2, 1))[0], [[[1, 0], [-1, 0]]])


def test_a_newer_opset_is_taken_unless_it_says_something_new():
    graph, outputs = single("LeakyRelu", floats([-2]), alpha=0.5, opset=99)
    same(graph.run(*outputs)[0], [-1])
    graph, outputs = single("LeakyRelu", floats([-2]), twist=1, opset=99)
    assert "attribute 'twist' of opset 99 is not supported" in refusal(graph.model(*outputs))
