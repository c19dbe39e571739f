"""A small model for each family of kernels, to check a device's results against the CPU's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import onnx

import tenon
from benchmarks.opencl import models
from benchmarks.synthetic import Network
from tenon import te
from tenon.compilation import Model
from tenon.devices.shipped import Description
from tenon.options import ModelOptions, Options
from tenon.tensors.arrays import Array
from tenon.tensors.differences import difference

ALLOWED_ERROR, ALLOWED_HALF_ERROR = 1e-4, 1e-2


@dataclass(frozen=True)
class Device:
    """A device here. It gets the schedules for GPUs, even if it is a CPU."""

    description: Description

    @property
    def name(self) -> str:
        return str(self.description["name"])

    @property
    def is_gpu(self) -> bool:
        return bool(self.description["type"] != "cpu")

    @property
    def options(self) -> ModelOptions:
        return ModelOptions(target="opencl:gpu", for_device=self.description)

    def compile(self, model: Model, **options: Unpack[Options]) -> tenon.Module:
        merged: dict[str, Any] = {**self.options, **options}
        return tenon.compile(model, **merged)


@dataclass(frozen=True)
class Check:
    algorithms: list[str]
    error: float
    allowed: float


def relative_error(actual: Array, expected: Array) -> float:
    """The largest, as a share of the largest expected value."""
    return difference("", actual, expected).relative_error


def layers(
    shape: tuple[int, ...], build: Callable[[Network], object], **keywords: Any
) -> Callable[[], onnx.ModelProto]:
    def model() -> onnx.ModelProto:
        network = Network(*shape, **keywords)
        build(network)
        return network.model()

    return model


def _windows(network: Network) -> None:
    x = network.convolution("x", 24, 24, 3, groups=24)
    network.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])


def _elementary(network: Network) -> None:
    """These compute in float64, which many devices have to emulate."""
    angle = network.node("Mul", "x", network.constant(np.array(1000, np.float32)))
    network.node("Pow", network.constant(np.array(2.5, np.float32)), network.node("Sin", angle))


def _bytes(network: Network) -> None:
    weight = (network.weight(96, 128) * 300).clip(-127, 127).astype(np.int8).T
    scale = network.constant(np.array(0.01, np.float32))
    network.node("MatMul", "x", network.node("DequantizeLinear", network.constant(weight), scale))


def _four_bits() -> onnx.ModelProto:
    network, k, n, block = Network(1, 256), 256, 96, 32
    codes = np.random.default_rng(0).integers(256, size=(n, k // block, block // 2), dtype=np.uint8)
    operands = network.constant(codes), network.vector(n * k // block)
    network.node("MatMulNBits", "x", *operands, K=k, N=n, bits=4, block_size=block)
    model = network.model()
    model.graph.node[0].domain = "com.microsoft"
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def _largest_products() -> Model:
    a, b = (
        te.placeholder((70, 48), "float32", name="a"),
        te.placeholder((48, 90), "float32", name="b"),
    )
    k = te.reduce_axis(48)
    return te.function(
        [a, b], [te.compute((70, 90), lambda i, j: te.max(a[i, k] * b[k, j], axis=k))]
    )


FAMILIES: dict[str, Callable[[], Model]] = {
    "product": layers((250, 192), lambda it: it.linear("x", 192, 260)),
    "deep product": layers((49, 2048), lambda it: it.linear("x", 2048, 64)),
    "matrix-vector product": layers((1, 1024), lambda it: it.linear("x", 1024, 500)),
    "8-bit weights": layers((1, 128), _bytes),
    "4-bit weights": _four_bits,
    "sparse product": layers(
        (128, 512), lambda it: it.linear("x", 512, 512), sparsity=models.PRUNED
    ),
    "convolution": layers((2, 16, 29, 29), lambda it: it.convolution("x", 16, 64, 3)),
    "windows": layers((1, 24, 31, 31), _windows),
    "attention": layers((4, 128, 128), lambda it: it.attention("x", 128)),
    "rows": layers((70, 384), lambda it: it.node("Softmax", it.add_and_normalise("x", "x", 384))),
    "long reduction": layers((1, 2, 500, 500), lambda it: it.node("GlobalMaxPool", "x")),
    "scan": layers((9, 100), lambda it: it.node("CumSum", "x", it.constant(np.array(1)))),
    "tensor expression": _largest_products,
    "elementary functions": layers((1000,), _elementary),
    "half floats": layers((33, 64), lambda it: it.linear(it.linear("x", 64, 128), 128, 64)),
}


def check_family(name: str, device: Device) -> Check:
    model, has_halves = FAMILIES[name](), name == "half floats"
    on_cpu = tenon.compile(model)
    module = device.compile(model, precision="float16" if has_halves else "float32")
    inputs = on_cpu.sample_inputs()
    expected = on_cpu.run(inputs)[0]
    # The second run may record the launches, and the third replay them.
    error = max(relative_error(module.run(inputs)[0], expected) for _ in range(3))
    algorithms = sorted({kernel.schedule.partition(" ")[0] for kernel in module.kernels})
    return Check(algorithms, error, ALLOWED_HALF_ERROR if has_halves else ALLOWED_ERROR)
