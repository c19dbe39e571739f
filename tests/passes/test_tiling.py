"""Networks that are tiled and fused, by images or by rows, give what they did whole."""

import pytest

import tenon
from tests.models import Graph, check


def launches(model, *disabled):
    return len(tenon.compile(model, threads=2, disabled_passes=list(disabled)).kernels)


def convolve(graph, x, inputs, outputs, size=1, **attributes):
    groups = attributes.get("group", 1)
    weight = graph.weight(outputs, inputs // groups, size, size, scale=0.3 / size)
    return graph.Relu(graph.Conv(x, weight, graph.weight(outputs), **attributes))


@pytest.mark.parametrize("seed", range(8))
def test_tiles_of_rows(seed):
    graph = Graph(seed)
    size, stride, dilation, extra = (
        int(graph.random.choice(values)) for values in ([2, 3, 5], [1, 2, 3], [1, 2], range(9))
    )
    height, width, wide = 1250 + extra, 13, 60
    window = {
        "strides": [stride] * 2,
        "pads": [int(pad) for pad in graph.random.integers(0, size, 4)],
    }
    y = convolve(graph, graph.input("x", (1, 3, height, width)), 3, wide, 1 + seed % 2)
    if seed % 4 == 3:
        y = graph.AveragePool(y, kernel_shape=[size] * 2, **window)
    else:
        y = convolve(graph, y, wide, wide, size, group=wide, dilations=[dilation] * 2, **window)
    model = graph.model(convolve(graph, y, wide, 5) if seed % 3 else y)
    assert len(check(model, threads=2).kernels) > launches(model, "tile-and-fuse-rows")


def test_a_tile_takes_its_rows_of_a_residual():
    graph = Graph()
    x = graph.input("x", (1, 8, 300, 50))
    y = convolve(graph, convolve(graph, x, 8, 64), 64, 64, 3, group=64, pads=[1] * 4)
    model = graph.model(graph.Add(convolve(graph, y, 64, 8), x))
    module = check(model, threads=2)
    assert len(module.kernels) > 3
    assert "map" not in [kernel.kind for kernel in module.kernels]


def squeeze_and_excite(graph, x):
    gate = convolve(graph, graph.GlobalAveragePool(x), 12, 12)
    return [graph.Mul(x, graph.Sigmoid(gate))]


def dense_block(graph, x):
    joined = graph.Concat(x, convolve(graph, x, 12, 4, 3, pads=[1] * 4), axis=1)
    return [graph.Concat(joined, convolve(graph, joined, 16, 4), axis=1), x]


def shuffle(graph, x):
    split = graph.Transpose(graph.Reshape(x, [0, 3, 4, 99, 101]), perm=[0, 2, 1, 3, 4])
    halves = graph.Split(graph.Reshape(split, [0, 12, 99, 101]), axis=1, num_outputs=2, outputs=2)
    return [convolve(graph, halves[0], 6, 12), halves[1]]


def mix_images(graph, x):
    y = convolve(graph, x, 12, 12)
    backwards = graph.Slice(y, [-1], [-100], [0], [-1])
    return [graph.Sub(convolve(graph, backwards, 12, 12), graph.ReduceMean(y, [0]))]


def scale_each_image(graph, x):
    scaled = graph.Mul(graph.Softmax(x, axis=1), graph.input("scales", (6, 1, 1, 1)))
    return [graph.Flatten(graph.MaxPool(scaled, kernel_shape=[2, 2], strides=[2, 2]))]


def attend_to_pixels(graph, x):
    tokens = graph.Reshape(convolve(graph, x, 12, 12), [0, 12, -1])
    scores = graph.MatMul(graph.Mul(tokens, 1e-4), graph.Transpose(tokens, perm=[0, 2, 1]))
    return [graph.MatMul(graph.Softmax(scores), tokens)]


@pytest.mark.parametrize(
    "rest",
    [squeeze_and_excite, dense_block, shuffle, mix_images, scale_each_image, attend_to_pixels],
)
def test_tiles_of_a_batch(rest):
    graph = Graph()
    x = convolve(graph, graph.input("x", (6, 3, 99, 101)), 3, 12, 3, pads=[1] * 4)
    model = graph.model(*rest(graph, x))
    assert len(check(model, threads=2).kernels) > launches(model, "split-batches")


@pytest.mark.parametrize("side", [99, "side"])
@pytest.mark.parametrize("rest", [squeeze_and_excite, dense_block, mix_images])
def test_an_open_batch_goes_through_a_loop(rest, side):
    graph = Graph()
    x = convolve(graph, graph.input("x", ("batch", 3, side, 101)), 3, 12, 3, pads=[1] * 4)
    model = graph.model(*rest(graph, x))
    module = tenon.compile(model, threads=2)
    inputs = {"x": graph.random.standard_normal((7, 3, 99, 101), "float32")}
    assert tenon.verify(model, module, inputs=inputs, atol=1e-6)
    assert max(row.calls or 0 for row in module.profile(0, inputs).rows) > 1
