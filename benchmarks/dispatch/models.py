"""The models of the dispatch benchmark."""

import itertools

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.synthetic import Network
from tenon.tensors.arrays import Array

_WIDTHS = 63, 16, 16, 9
_BATCH_NORM_EPSILON = 1e-5


def perceptron() -> onnx.ModelProto:
    """63-16-16-9, with batch norm and ReLU after the hidden layers."""
    network, value = Network(1, _WIDTHS[0]), "x"
    for inputs, outputs in itertools.pairwise(_WIDTHS):
        value = network.linear(value, inputs, outputs)
        if outputs != _WIDTHS[-1]:
            statistics = [network.vector(outputs, around) for around in (1, 0, 0, 1)]
            value = network.node("Relu", network.node("BatchNormalization", value, *statistics))
    return network.model()


def folded_parameters(model: onnx.ModelProto) -> Array:
    """The perceptron's weights, as the struct in callers.c has them."""
    constants = map(numpy_helper.to_array, model.graph.initializer)
    parameters = []
    for outputs in _WIDTHS[1:]:
        weights, bias = itertools.islice(constants, 2)
        if outputs != _WIDTHS[-1]:
            scale, shift, mean, variance = itertools.islice(constants, 4)
            factor = scale / np.sqrt(variance + _BATCH_NORM_EPSILON)
            weights, bias = weights * factor, (bias - mean) * factor + shift
        parameters += [weights.ravel(), bias]
    return np.concatenate(parameters, dtype=np.float32)


def image_filter() -> onnx.ModelProto:
    """One small convolution, with an output of 720x720x3."""
    network = Network(1, 3, 720, 720)
    network.convolution("x", 3, 3, 3)
    return network.model()


def image_gain() -> onnx.ModelProto:
    """The least work that gives an output of 720x720x3."""
    network = Network(1, 720, 720, 3)
    network.node("Relu", "x")
    return network.model()
