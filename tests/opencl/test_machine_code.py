"""What clang makes of the benchmark models' default kernels for NVIDIA's and AMD's GPUs."""

import functools
import itertools

import numpy as np
import onnx
import pytest

import tenon
from benchmarks.opencl import models
from tests.models import Graph
from tests.opencl.assembly import compile_kernels

DEVICES = {"sm_80": "nvidia-a100", "gfx1030": "amd-radeon-rx-6800-xt"}
MODELS = {
    "resnet50": functools.partial(models.resnet, 50),
    "mobilenetv2": models.mobilenet_v2,
    "bert": functools.partial(models.bert, layers=1),
    "sparse-bert": functools.partial(models.bert, sparsity=models.PRUNED, layers=1),
}
LARGE_FLOPS = 2**26
PRODUCTS = "matmul", "conv", "attention"

# Without --full: each model once, and each architecture with its device and without.
SAMPLE = [
    ("resnet50", 1, "gfx1030", True),
    ("mobilenetv2", 32, "sm_80", False),
    ("bert", 1, "sm_80", True),
    ("sparse-bert", 32, "gfx1030", False),
]
CASES = [
    pytest.param(*case, marks=[] if case in SAMPLE else [pytest.mark.full])
    for case in itertools.product(MODELS, (1, 32), DEVICES, (True, False))
]


def compile_model(model, folder, device=None):
    """The manifest's steps by their names, and the OpenCL C."""
    options = {"for_device": device} if device else {}
    module = tenon.compile(model, target="opencl:gpu", dump=folder, **options)
    steps = {step["name"]: step for step in module.manifest["variants"][0]["kernels"]}
    return steps, next(folder.glob("*kernels.cl")).read_text()


def largest_of_each_kind(steps):
    by_flops = sorted(steps.values(), key=lambda step: step["flops"])
    return list({step["kind"]: step["name"] for step in by_flops}.values())


@pytest.mark.parametrize(("model", "batch", "architecture", "is_for_device"), CASES)
def test_default_kernels(model, batch, architecture, is_for_device, full, tmp_path):
    device = DEVICES[architecture] if is_for_device else None
    steps, source = compile_model(MODELS[model](batch).model(), tmp_path, device)
    assert "LOAD(__" not in source, "a vector is not known to be aligned"
    assert "STORE(__" not in source

    names = list(steps) if full else largest_of_each_kind(steps)
    for name, kernel in compile_kernels(source, names, architecture, tmp_path).items():
        step = steps[name]
        assert not kernel.spills, name
        if step["kind"] in PRODUCTS and step["flops"] > 0:
            assert not any(map(kernel.narrow_loads, kernel.hot_loops())), name
        if step["kind"] != "map":
            assert kernel.wide_loads(), name
        if step["kind"] in PRODUCTS and step["flops"] >= LARGE_FLOPS:
            assert min(map(kernel.share_of_multiply_adds, kernel.hot_loops())) >= 0.7, name


def in_bytes(graph, shape):
    codes = graph.random.integers(-127, 128, shape, np.int8)
    return graph.DequantizeLinear(codes, np.float32(0.01))


def in_bfloat16(graph, shape):
    bfloat16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    return graph.Cast(graph.random.random(shape).astype(bfloat16), to=onnx.TensorProto.FLOAT)


def in_float16(graph, shape):
    return graph.Cast(graph.random.random(shape).astype(np.float16), to=onnx.TensorProto.FLOAT)


@pytest.mark.parametrize(("weight", "bits"), [(in_bytes, 8), (in_bfloat16, 16), (in_float16, 16)])
def test_a_matrix_vector_product_loads_its_narrow_weight_whole(weight, bits, tmp_path):
    graph, shape = Graph(), (2048, 1001)
    model = graph.model(graph.MatMul(graph.input("x", (1, shape[0])), weight(graph, shape)))
    steps, source = compile_model(model, tmp_path, "nvidia-a100")
    (step,) = steps.values()
    assert step["bytes"] < 1.1 * np.prod(shape) * bits / 8
    (kernel,) = compile_kernels(source, steps, "gfx1030", tmp_path).values()
    assert kernel.wide_loads()
    assert not kernel.matching(r"global_load_(\w+(byte|short)|dwordx2|dword )")
