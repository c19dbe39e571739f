"""Real manifests of every target follow the published schema, which leaves no field out."""

import json
import tempfile
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import tenon
from tenon.compilation import compile_archive
from tests.models import Graph

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/manifest.schema.json").read_text())
OPTIONS = {"dims": {"n": [2, 3]}, "sparse": {"w": (4, 1)}}


def closed(schema):
    """The schema lets later versions add fields. This copy allows only those that it names."""
    if not isinstance(schema, dict):
        return schema
    copy = {key: closed(value) for key, value in schema.items()}
    is_object = schema.get("type") == "object" and "properties" in schema
    return copy | {"additionalProperties": False} if is_object else copy


def model():
    """It has an input with a limit, a check, a sparse weight, an elided node and doubles."""
    graph = Graph()
    rows = graph.Gather(graph.weight(9, 8), graph.input("ids", ["n"], np.int64))
    product = graph.MatMul(rows, graph.constant(np.eye(8, dtype=np.float32), name="w"))
    doubles = graph.Sqrt(graph.input("doubles", (3,), np.float64))
    return graph.model(graph.Identity(product), doubles)


def paths_in(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(paths_in(item, f"{path}/{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {path}.union(*(paths_in(item, path) for item in value))
    return {path}


@pytest.mark.parametrize(
    "target",
    ["native", ["x86-64-v2", "x86-64-v4"], "aarch64", "wasm32", "opencl:cpu", "opencl:gpu"],
    ids=str,
)
def test_a_module_follows_the_schema(target):
    jsonschema.validate(tenon.compile(model(), target=target, **OPTIONS).manifest, closed(SCHEMA))


@pytest.mark.parametrize("target", ["native", "wasm32", "opencl:gpu"])
def test_a_module_with_open_sizes_follows_the_schema(target):
    manifest = tenon.compile(
        model(), target=target, dims={"n": tenon.Dim(max=9, typical=4)}
    ).manifest
    jsonschema.validate(manifest, closed(SCHEMA))
    assert manifest["requires"] == ["open_sizes"]
    (variant,) = manifest["variants"]
    assert variant["symbols"] == [{"name": "n", "min": 0, "max": 9, "typical": 4}]
    shapes = [variant["outputs"][0][key] for key in ("shape", "typical_shape", "max_shape")]
    assert shapes == [["n", 8], [4, 8], [9, 8]]
    fixed = tenon.compile(model(), target=target, dims={"n": [4, 9]}).manifest["variants"]
    typical, most = (each["arena_bytes"] for each in fixed)
    assert variant["arenas"] == [{"bytes": typical, "max_bytes": most}]


def test_a_module_with_loops_and_random_numbers_follows_the_schema():
    graph = Graph()
    x = graph.RandomUniformLike(graph.input("x", ("steps", 1, 4)))
    states = graph.RNN(x, graph.weight(1, 3, 4), graph.weight(1, 3, 3), hidden_size=3)
    model = graph.model(graph.NonZero(states))
    manifest = tenon.compile(model, dims={"steps": tenon.Dim(typical=50)}).manifest
    jsonschema.validate(manifest, closed(SCHEMA))
    assert manifest["requires"] == ["open_sizes", "random"]
    (variant,) = manifest["variants"]
    assert variant["control_flow"] and variant["seed_input"] and variant["outputs"][0]["from_data"]
    assert [port["name"] for port in variant["inputs"]] == ["x"]
    assert {kernel.get("repeats") for kernel in variant["kernels"]} == {None, 50}


def test_a_static_library_follows_the_schema():
    with tempfile.TemporaryFile() as file:
        manifest, _ = compile_archive(file.fileno(), model(), "prefix", OPTIONS)
    jsonschema.validate(manifest, closed(SCHEMA))


def test_the_schema_asks_for_what_opencl_needs():
    manifest = tenon.compile(model(), target="opencl:gpu", **OPTIONS).manifest
    del manifest["variants"][1]["kernels"][0]["work_group"]
    with pytest.raises(jsonschema.ValidationError, match="'work_group' is a required property"):
        jsonschema.validate(manifest, SCHEMA)


@pytest.mark.parametrize(
    ("sample", "target"), [("opencl-1.so", "opencl:gpu"), ("web-1.wasm", "wasm32")]
)
def test_the_keys_of_format_1_remain(command, sample, target):
    samples = ROOT / "tests/samples"
    old = command("inspect", samples / sample, "--json").json["variants"]
    new = tenon.compile(samples / "lookup.onnx", target=target, dims={"n": [2, 3]})
    assert paths_in(old) <= paths_in(new.manifest["variants"])
