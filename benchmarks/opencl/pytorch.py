"""Times a case in PyTorch on its GPU, in strict float32, through a CUDA graph where it can.

It runs in whatever Python has PyTorch, and so imports no other package. It answers a `Worker`.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from benchmarks.opencl import architectures

HEAD_SIZE = 64

OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Flatten": lambda x: x.flatten(1),
    "Gelu": functional.gelu,
    "GlobalAveragePool": lambda x: x.mean((2, 3)),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, kernel_shape, strides, pads: functional.max_pool2d(
        x, kernel_shape, strides, pads[:2]
    ),
    "Relu": functional.relu,
    "Relu6": functional.relu6,
}


def read_floats(path: str) -> Any:
    return torch.frombuffer(bytearray(Path(path).read_bytes()), dtype=torch.float32)


class Network:
    """The layers of `benchmarks.synthetic.Network`, whose weights it takes in their order."""

    def __init__(self, weights: Any, device: str) -> None:
        self._unread, self._device = weights, device
        self._layers: list[list[Any]] = []
        self._next = 0

    def run(self, architecture: str, x: Any, arguments: dict[str, int]) -> Any:
        self._next = 0
        return getattr(architectures, architecture)(self, x, **arguments)

    def _take(self, *shape: int) -> Any:
        count = torch.Size(shape).numel()
        taken, self._unread = self._unread[:count], self._unread[count:]
        return taken.view(shape)

    def _parameters(self, make: Callable[[], list[Any]]) -> list[Any]:
        """The next layer's, which the first run makes."""
        if self._next == len(self._layers):
            self._layers.append([it.contiguous().to(self._device) for it in make()])
        self._next += 1
        return self._layers[self._next - 1]

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Any:
        return OPERATORS[operator](*operands, **attributes)

    def matrix(self, inputs: int, outputs: int) -> Any:
        return self._parameters(lambda: [self._take(inputs, outputs)])[0]

    def linear(self, x: Any, inputs: int, outputs: int) -> Any:
        parameters = self._parameters(lambda: [self._take(inputs, outputs).T, self._take(outputs)])
        return functional.linear(x, *parameters)

    def convolution(
        self,
        x: Any,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        groups: int = 1,
        activation: str = "Relu",
    ) -> Any:
        def with_batch_norm_folded() -> list[Any]:
            weight = self._take(outputs, inputs // groups, size, size)
            scale, shift, mean, variance = self._take(4, outputs)
            scale = scale / (variance + 1e-5).sqrt()
            return [weight * scale.view(-1, 1, 1, 1), shift - mean * scale]

        weight, bias = self._parameters(with_batch_norm_folded)
        x = functional.conv2d(x, weight, bias, stride, size // 2, groups=groups)
        return self.node(activation, x) if activation else x

    def add_and_normalise(self, x: Any, residual: Any, width: int) -> Any:
        scale, shift = self._parameters(lambda: list(self._take(2, width)))
        return functional.layer_norm(x + residual, [width], scale, shift)

    def attention(self, x: Any, width: int) -> Any:
        query, keys, values = (
            self.linear(x, width, width).unflatten(2, (-1, HEAD_SIZE)).transpose(1, 2)
            for _ in range(3)
        )
        mixed = functional.scaled_dot_product_attention(query, keys, values)
        return self.linear(mixed.transpose(1, 2).flatten(2), width, width)


def captured(forward: Callable[[], Any]) -> Callable[[], Any]:
    """`forward` as a CUDA graph, once cuDNN has chosen its algorithms."""
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = forward()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


class Peer:
    def start(self, wants_gpu: bool) -> str:
        """Says what it will run on."""
        torch.set_grad_enabled(False)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        kinds = [
            it for it in ("cuda", "xpu") if hasattr(torch, it) and getattr(torch, it).is_available()
        ]
        if wants_gpu and not kinds:
            raise RuntimeError(f"PyTorch {torch.__version__} finds no GPU")
        self._device = kinds[0] if wants_gpu else "cpu"
        name = getattr(torch, self._device).get_device_name() if wants_gpu else "the CPU"
        return f"{torch.__version__} on {name}"

    def open(self, case: dict[str, Any], weights: str, given: str, expected: str) -> float:
        """The files hold floats. Returns the largest error, as a share of the largest output."""
        self._input = read_floats(given).view(case["shape"])
        self._resident = self._input.to(self._device, copy=True)
        network = Network(read_floats(weights), self._device)
        forward = partial(network.run, case["architecture"], self._resident, case["arguments"])
        self._forward = captured(forward) if self._device == "cuda" else forward
        wanted = read_floats(expected)
        return float((self._run(True).flatten() - wanted).abs().max() / wanted.abs().max())

    def _run(self, transfers: bool) -> Any:
        if transfers:
            self._resident.copy_(self._input)
            return self._forward().cpu()
        self._forward()
        return getattr(torch, self._device).synchronize()

    def sample(self, seconds: float, transfers: bool) -> float:
        start, runs = time.perf_counter(), 0
        while not runs or time.perf_counter() - start < seconds:
            self._run(transfers)
            runs += 1
        return (time.perf_counter() - start) / runs


def serve(peer: Peer) -> None:
    with open(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        for line in sys.stdin:
            method, arguments = json.loads(line)
            try:
                reply = {"result": getattr(peer, method)(*arguments)}
            except RuntimeError as error:
                reply = {"error": str(error)}
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Peer())
