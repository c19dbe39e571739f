"""One module's convolutions and pools are right at every size, in scratch that does not grow."""

import numpy as np
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.models import Graph


def algorithms_of(module):
    return [kernel.schedule.split()[0] for kernel in module.kernels]


def convolution(shape, filters, window, **attributes):
    graph = Graph()
    channels = shape[1] // attributes.get("group", 1)
    weight = graph.weight(filters, channels, *window, scale=(channels * np.prod(window)) ** -0.5)
    return graph.model(graph.Conv(graph.input("x", shape), weight, **attributes))


def check_at(model, module, shapes):
    for shape in shapes:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        (expected,) = run_reference(model, {"x": x}, [model.graph.output[0].name]).values()
        np.testing.assert_allclose(module(x)[0], expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (7, 12), (11, 5)])
def test_a_dilated_line_of_any_length(taps, dilation):
    pads = [taps // 2 * dilation] * 2
    model = convolution(("batch", 32, "length"), 32, [taps], dilations=[dilation], pads=pads)
    module = tenon.compile(model, threads=2)
    assert algorithms_of(module) == ["winograd_1d"]
    check_at(model, module, [(1, 32, 1), (3, 32, 2), (2, 32, 61), (1, 32, 20011)])
    plain = tenon.compile(model, algorithms={"winograd": False})
    assert algorithms_of(plain) == ["direct"]
    check_at(model, plain, [(3, 32, 1), (1, 32, 20011)])


@pytest.mark.parametrize(
    ("hop", "channels", "algorithm"),
    [(128, 128, "direct"), (5, 128, "winograd_1d"), (128, 512, "winograd_1d")],
)
def test_a_small_layer_over_frames_is_planned_for_a_few_of_them(hop, channels, algorithm):
    graph = Graph()
    x = graph.input("x", ("batch", 1, "samples"))
    frames = graph.Conv(x, graph.weight(channels, 1, hop), strides=[hop])
    model = graph.model(graph.Conv(frames, graph.weight(channels, channels, 3), pads=[1, 1]))
    assert algorithms_of(tenon.compile(model, target="x86-64-v3", threads=1))[-1] == algorithm


def test_a_deep_layer_keeps_its_filters_small_and_serves_every_image():
    graph = Graph()
    x = graph.input("x", ("batch", 256, "height", "width"))
    x = graph.MaxPool(x, kernel_shape=[1, 1], strides=[16, 16])
    model = graph.model(graph.Conv(x, graph.weight(256, 256, 3, 3, scale=0.02), pads=[1] * 4))
    module = tenon.compile(model, target="x86-64-v3", threads=2)
    assert "winograd_online" in algorithms_of(module)
    # Direct for a few pixels and for many tiny images, and Winograd's for the rest.
    check_at(model, module, [(1, 256, 1, 1), (101, 256, 1, 17), (1, 256, 97, 130)])


LAYERS = {
    "direct": lambda shape: convolution(shape, 16, [5, 5], pads=[2] * 4, strides=[2, 1]),
    "winograd": lambda shape: convolution(shape, 32, [3, 3], pads=[1] * 4),
    "planar_window": lambda shape: convolution(shape, 32, [9, 9], pads=[4] * 4, group=32),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_neither_schedule_nor_scratch_follows_the_typical_size(kind):
    model = LAYERS[kind](("batch", 32, "height", "width"))
    variants = []
    for side in (2000, 200000):
        dims = {name: tenon.Dim(typical=side) for name in ("height", "width")}
        module = tenon.compile(model, dims=dims, schedules={"Conv0": kind})
        variants.append((module.kernels[0].schedule, module.variants[0].scratch_bytes))
    assert variants[0] == variants[1]
    assert 0 < variants[0][1] < 2 << 20
    check_at(model, module, [(1, 32, 1, 1), (2, 32, 3, 1500), (1, 32, 700, 2)])


@pytest.mark.parametrize("group", [1, 32])
def test_padding_alone_makes_an_output_of_an_empty_input(group):
    model = convolution(("batch", 32, "height", "width"), 32, [3, 3], pads=[2] * 4, group=group)
    module = tenon.compile(model)
    for shape in [(1, 32, 0, 5), (2, 32, 4, 0), (0, 32, 4, 4)]:
        expected = np.zeros((*shape[:2], shape[2] + 2, shape[3] + 2), np.float32)
        np.testing.assert_array_equal(module(np.zeros(shape, np.float32))[0], expected, strict=True)


@pytest.mark.parametrize("disabled", [[], ["choose-schedules"]])
def test_an_empty_input_of_bytes_is_padded_with_its_zero_point(disabled):
    graph = Graph()
    x, weight = graph.input("x", (1, 4, "length"), np.uint8), np.ones((2, 4, 3), np.int8)
    model = graph.model(graph.ConvInteger(x, weight, np.uint8(3), pads=[2, 2]))
    module = tenon.compile(model, disabled_passes=disabled)
    for length, expected in [(0, [0, 0]), (2, [8, 16, 16, 8])]:
        result = module(np.full((1, 4, length), 5, np.uint8))[0]
        np.testing.assert_array_equal(result, [[expected] * 2])
