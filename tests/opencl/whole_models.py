"""Compares whole models, under the schedules for GPUs, with the CPU. It prints what it found.

python -m tests.opencl.whole_models SCALE [DEVICE]
"""

import json
import sys

import numpy as np

import tenon
from benchmarks.opencl import models
from benchmarks.opencl.checks import relative_error
from tests.models import Graph

# The side of ResNet-18's image and the channels of its first stage, and the transformers' width.
SCALES = {"tiny": (32, 4, 64), "small": (64, 64, 64), "real": (224, 64, 768)}


def rotary_layer(width, heads):
    """Normalisation and attention, for any number of tokens, with their angles computed in it."""
    graph, size = Graph(), width // heads
    x = graph.input("x", (1, "tokens", width))
    positions = graph.Range(0, graph.Squeeze(graph.Shape(x, start=1, end=2)), 1)
    frequencies = np.tile(10000 ** -np.linspace(0, 1, size // 2, dtype=np.float32), 2)
    angles = graph.Mul(graph.Unsqueeze(graph.Cast(positions, to=1), [1]), frequencies)
    normal = graph.LayerNormalization(x, graph.weight(width))

    def projected():
        product = graph.MatMul(normal, graph.weight(width, width, scale=width**-0.5))
        return graph.Transpose(graph.Reshape(product, [1, -1, heads, size]), perm=[0, 2, 1, 3])

    def rotated(value):
        first, second = graph.Split(value, axis=3, num_outputs=2, outputs=2)
        turned = graph.Concat(graph.Neg(second), first, axis=3)
        return graph.Add(graph.Mul(value, graph.Cos(angles)), graph.Mul(turned, graph.Sin(angles)))

    keys = graph.Transpose(rotated(projected()), perm=[0, 1, 3, 2])
    scores = graph.Mul(graph.MatMul(rotated(projected()), keys), size**-0.5)
    mixed = graph.Transpose(graph.MatMul(graph.Softmax(scores), projected()), perm=[0, 2, 1, 3])
    return graph.model(graph.Add(graph.Reshape(mixed, [1, -1, width]), x))


def sparse_options(model):
    """A narrow weight is too small to be made sparse unasked."""
    matrices = [it.name for it in model.graph.initializer if len(it.dims) == 2]
    return {"sparse": dict.fromkeys(matrices, models.PRUNED[1])}


def cases(scale):
    """Each is a model, its options, and the sizes to run it at."""
    pixels, channels, width = SCALES[scale]
    sparse = models.bert(1, models.PRUNED, width, layers=1, tokens=pixels // 4).model()
    return {
        "resnet18": (models.resnet(18, 1, pixels, channels).model(), {}, [{}]),
        "rotary": (rotary_layer(width, 2), {}, [{"tokens": it} for it in (1, pixels // 2 + 5)]),
        "sparse": (sparse, sparse_options(sparse), [{}]),
    }


def compare(model, options, sizes, device):
    on_cpu = tenon.compile(model, threads=1)
    module = tenon.compile(model, target="opencl:gpu", for_device=device, **options)
    feeds = [on_cpu.sample_inputs(dims=dims) for dims in sizes]
    steps = module.manifest["variants"][0]["kernels"]
    return {
        "error": max(relative_error(module.run(it)[0], on_cpu.run(it)[0]) for it in feeds),
        "group": max(step["work_group"] for step in steps),
        "sparse": any(step["sparse"] for step in steps),
    }


if __name__ == "__main__":
    scale, device = [*sys.argv[1:], None][:2]
    print(json.dumps({name: compare(*case, device) for name, case in cases(scale).items()}))
