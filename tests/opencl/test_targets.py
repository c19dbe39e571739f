"""How a target names OpenCL, and what the two computed defaults choose."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tenon
from benchmarks.synthetic import matmuls
from tests.models import Graph, perceptron


def preference(target):
    return tenon.compile(perceptron(), target=target).manifest["target"]["prefers"]


def knobs(kernel):
    name, *settings = kernel.schedule.split()
    return name, {key: int(value) for key, value in (pair.split("=") for pair in settings)}


def in_new_process(*arguments, **environment):
    command = [sys.executable, "-m", "tenon", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("opencl:gpu", "gpu"),
        ("opencl:cpu", "cpu"),
        (tenon.Target("opencl", device="opencl:gpu"), "gpu"),
        (tenon.Target("opencl:cpu", device="opencl"), "cpu"),
        (tenon.Target("x86-64-v3", device="opencl:cpu"), "cpu"),
        (tenon.Target("aarch64", cpu="cortex-a76", device="opencl"), "gpu"),
    ],
)
def test_the_type_of_device_can_be_named(target, expected):
    assert preference(target) == expected


def test_a_bare_name_follows_the_devices_here(command):
    types = {device["type"] for device in command("devices", "--json").json["opencl"]}
    assert preference("opencl") == ("gpu" if "gpu" in types else "cpu")


def test_without_a_device_it_compiles_for_a_gpu(tmp_path):
    model, module = tmp_path / "model.onnx", tmp_path / "model.so"
    onnx.save(perceptron(), model)
    arguments = "compile", model, "-o", module, "--target", "opencl"
    assert in_new_process(*arguments, OCL_ICD_VENDORS=str(tmp_path)).returncode == 0
    assert tenon.load(module).manifest["target"]["prefers"] == "gpu"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (tenon.Target("opencl", device="cuda"), "the devices are cpu, opencl, opencl:gpu and"),
        (tenon.Target("opencl", device="cpu"), "'opencl' contradicts the device 'cpu'"),
        (tenon.Target("opencl:gpu", device="opencl:cpu"), "contradicts the device 'opencl:cpu'"),
        (tenon.Target(["x86-64-v2", "x86-64-v3"], device="opencl"), "one target, not a list of 2"),
        ("opencl:fpga", "unknown target 'opencl:fpga'"),
    ],
)
def test_a_bad_target_says_why(target, message):
    with pytest.raises(tenon.InputError, match=message):
        preference(target)


def test_a_large_product_is_staged_in_local_memory(tmp_path):
    model = matmuls(512, 768, 1024)
    module = tenon.compile(model, target="opencl", for_device="nvidia-rtx-3060", dump=tmp_path)
    name, values = knobs(module.kernels[0])
    assert name == "gpu_staged"
    assert values["rows"] * values["vectors"] * values["width"] >= 16
    assert 64 <= values["group_rows"] * values["group_columns"] <= 256
    source = next(tmp_path.glob("*kernels.cl")).read_text()
    assert "__local float" in source
    assert source.count("barrier(") == 2


def test_one_row_splits_the_depth_to_fill_the_device():
    (kernel,) = tenon.compile(matmuls(1, 2048, 1000), target="opencl:gpu").kernels
    name, values = knobs(kernel)
    assert name == "gpu_direct"
    assert values["slices"] >= 8


def test_a_pruned_weight_is_stored_sparsely(target):
    graph = Graph()
    kept = np.repeat(graph.random.random((768, 48)) < 0.1, 16, axis=1)
    weight = (graph.random.standard_normal(kept.shape) * kept).astype(np.float32)
    model = graph.model(graph.MatMul(graph.input("x", (128, 768)), weight))
    assert any(kernel.sparse for kernel in tenon.compile(model, target=target).kernels)


def test_a_work_group_over_the_limit_is_a_clear_error(tmp_path):
    tenon.compile(matmuls(256, 16, 256), target="opencl:gpu").save(tmp_path / "model.so")
    arguments = "bench", tmp_path / "model.so", "--device", "portable"
    finished = in_new_process(*arguments, POCL_MAX_WORK_GROUP_SIZE="8")
    assert finished.returncode == 2
    assert "work-items in a work-group" in finished.stderr
    assert "allows 8" in finished.stderr
