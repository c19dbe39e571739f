"""The benchmark's networks, layer by layer.

Each takes a `benchmarks.synthetic.Network`, or its counterpart for PyTorch, and gives the output.
This imports nothing, since it also runs in whatever Python has PyTorch.
"""

from typing import Any

CLASSES = 1000


def resnet(network: Any, x: Any, depth: int = 50, width: int = 64) -> Any:
    """ResNet-18 or ResNet-50."""
    counts, growth = {18: ([2, 2, 2, 2], 1), 50: ([3, 4, 6, 3], 4)}[depth]
    x = network.convolution(x, 3, width, 7, stride=2)
    x = network.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inputs = width
    for stage, count in enumerate(counts):
        inner = width << stage
        for block in range(count):
            stride, outputs = 2 if stage and not block else 1, growth * inner
            if growth == 1:
                y = network.convolution(x, inputs, inner, 3, stride)
                y = network.convolution(y, inner, outputs, 3, activation=None)
            else:
                y = network.convolution(x, inputs, inner, 1)
                y = network.convolution(y, inner, inner, 3, stride)
                y = network.convolution(y, inner, outputs, 1, activation=None)
            if inputs != outputs:
                x = network.convolution(x, inputs, outputs, 1, stride, activation=None)
            x, inputs = network.node("Relu", network.node("Add", y, x)), outputs
    return _classify(network, x, inputs)


def mobilenet_v2(network: Any, x: Any) -> Any:
    x, inputs = network.convolution(x, 3, 32, 3, stride=2, activation="Relu6"), 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for stage, (outputs, count, stride) in enumerate(stages):
        for block in range(count):
            inner = 6 * inputs if stage else inputs
            y = network.convolution(x, inputs, inner, 1, activation="Relu6") if stage else x
            y = network.convolution(y, inner, inner, 3, 1 if block else stride, inner, "Relu6")
            y = network.convolution(y, inner, outputs, 1, activation=None)
            x, inputs = network.node("Add", y, x) if block else y, outputs
    return _classify(network, network.convolution(x, inputs, 1280, 1, activation="Relu6"), 1280)


def bert(network: Any, x: Any, width: int = 768, layers: int = 12) -> Any:
    """BERT's layers, from the embeddings on."""
    for _ in range(layers):
        x = network.add_and_normalise(network.attention(x, width), x, width)
        hidden = network.node("Gelu", network.linear(x, width, 4 * width))
        x = network.add_and_normalise(network.linear(hidden, 4 * width, width), x, width)
    return x


def product(network: Any, x: Any, size: int) -> Any:
    return network.node("MatMul", x, network.matrix(size, size))


def _classify(network: Any, x: Any, channels: int) -> Any:
    pooled = network.node("Flatten", network.node("GlobalAveragePool", x))
    return network.linear(pooled, channels, CLASSES)
