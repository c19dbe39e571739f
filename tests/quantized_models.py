"""Small float models, and what ONNX Runtime's own quantiser makes of them."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from tenon.models.inputs import model_inputs
from tests.models import Graph

TYPES = {"u1": QuantType.QUInt8, "i1": QuantType.QInt8}


class Layers(Graph):
    def conv(self, x, inputs, outputs, size, groups=1, stride=1):
        depth = inputs // groups
        weight = self.weight(outputs, depth, size, size, scale=(depth * size * size) ** -0.5)
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": groups}
        return self.Conv(x, weight, self.weight(outputs, scale=0.1), **window)

    def dense(self, x, inputs, outputs):
        product = self.MatMul(x, self.weight(inputs, outputs, scale=inputs**-0.5))
        return self.Add(product, self.weight(outputs, scale=0.1))

    def finish(self, y):
        """The quantiser needs the output's type."""
        model = self.model(y)
        model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return onnx.shape_inference.infer_shapes(model)


def residual_network(batch=1, width=16):
    """Six convolutions and a max pool, with a residual sum on each kind of shortcut."""
    g = Layers()
    x = g.Relu(g.conv(g.input("x", (batch, 3, 16, 16)), 3, width, 3))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(g.conv(x, width, width, 3), x))
    y = g.Clip(g.conv(x, width, 2 * width, 1), 0.0, 6.0)
    y = g.Clip(g.conv(y, 2 * width, 2 * width, 3, groups=2 * width, stride=2), 0.0, 6.0)
    return g.finish(g.Add(g.conv(y, 2 * width, width, 1), g.conv(x, width, width, 1, stride=2)))


def branching_network():
    """One of every other operator that the quantiser knows."""
    g = Layers()
    x = g.LeakyRelu(g.conv(g.input("x", (1, 4, 8, 8)), 4, 8, 3), alpha=0.1)
    left, right = g.Split(x, outputs=2, axis=1, num_outputs=2)
    left = g.AveragePool(g.Pad(left, [0, 0, 1, 1] * 2), kernel_shape=[3, 3])
    x = g.Concat(left, g.Mul(right, g.Sigmoid(right)), axis=1)
    x = g.Resize(x, None, [1.0, 1.0, 2.0, 2.0], mode="nearest")
    x = g.Resize(g.conv(x, 8, 8, 3, groups=2), None, [1.0, 1.0, 0.75, 0.75], mode="linear")
    x = g.Where(np.arange(12) % 3 == 0, g.conv(x, 8, 8, 1), g.conv(x, 8, 8, 1))
    x = g.Flatten(g.GlobalAveragePool(g.conv(x, 8, 32, 1)))
    return g.finish(g.Softmax(g.Gemm(x, g.weight(10, 32), g.weight(10), transB=1)))


def encoder(tokens=12, width=32):
    """An embedding and one layer of a transformer."""
    g = Layers()

    def normalize(x):
        return g.LayerNormalization(x, g.weight(width), g.weight(width))

    def heads(x, order):
        return g.Transpose(g.Reshape(g.dense(x, width, width), [1, -1, 2, width // 2]), perm=order)

    x = normalize(g.Gather(g.weight(100, width), g.input("ids", (1, tokens), np.int64)))
    query, key = g.Mul(heads(x, [0, 2, 1, 3]), 0.25), heads(x, [0, 2, 3, 1])
    mixed = g.MatMul(g.Softmax(g.MatMul(query, key)), heads(x, [0, 2, 1, 3]))
    mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [1, -1, width])
    x = normalize(g.Add(g.dense(mixed, width, width), x))
    return g.finish(g.Add(g.dense(g.Gelu(g.dense(x, width, 4 * width)), 4 * width, width), x))


def recurrent_network(direction="bidirectional"):
    g = Layers()
    ways = 2 if direction == "bidirectional" else 1
    weights = [g.weight(ways, *shape, scale=0.3) for shape in [(64, 10), (64, 16), (128,)]]
    return g.finish(g.LSTM(g.input("x", (5, 2, 10)), *weights, hidden_size=16, direction=direction))


class _Calibration:
    def __init__(self, model):
        self._inputs = [model_inputs(model.graph, None, {}, {})]

    def get_next(self):
        return self._inputs.pop() if self._inputs else None


def quantized(model, form, activations="u1", weights="i1", **options):
    """`form` is "QDQ", "QOperator" or "dynamic"."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        onnx.save(model, source)
        options["weight_type"] = TYPES[weights]
        if form == "dynamic":
            quantization.quantize_dynamic(source, result, **options)
        else:
            options |= {"quant_format": QuantFormat[form], "activation_type": TYPES[activations]}
            # Without this the tool leaves a Where in floats, and its inputs in integers.
            forced = {"ForceQuantizeNoInputCheck": form == "QOperator"}
            options["extra_options"] = forced | options.get("extra_options", {})
            quantization.quantize_static(source, result, _Calibration(model), **options)
        return onnx.load(result)
