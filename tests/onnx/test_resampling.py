"""Resize, ConvTranspose, Col2Im and the sampling operators, most of them beside ONNX Runtime."""

import numpy as np
import pytest

from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, counting, same

SCALES = [0.1, 0.2, 0.3, 1 / 3, 0.4, 0.6, 2 / 3, 0.7, 0.8, 0.9, 1.1, 1.2, 4 / 3, 1.6, 2.4, 3.3]


def beside_reference(graph, outputs, target):
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs).values()
    return zip(graph.run(*outputs, target=target), expected, strict=True)


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize(
    "coordinates",
    [
        "asymmetric",
        "half_pixel",
        "pytorch_half_pixel",
        "half_pixel_symmetric",
        "tf_half_pixel_for_nn",
        "align_corners",
    ],
)
def test_nearest_by_scales_picks_the_pixels_of_onnx_runtime(coordinates, rounding):
    graph = Fed()
    keywords = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    outputs = [
        graph.Resize(counting(2, length), None, [1, scale], **keywords)
        for length in (30, 601)
        for scale in SCALES
    ]
    for actual, expected in beside_reference(graph, outputs, "native"):
        same(actual, expected, rtol=0)


def test_a_fifth_is_every_fifth_pixel(target):
    graph = Fed()
    keywords = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    y = graph.Resize(graph.feed(counting(15)), None, [0.2], **keywords)
    same(graph.run(y, target=target)[0], [0, 5, 10])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("size", [(18, 42), (27, 84), (4, 7), (5, 50)])
def test_resized_images(target, mode, size):
    graph = Fed()
    outputs = [graph.Resize(graph.noise(2, 3, 9, 21), None, None, [2, 3, *size], mode=mode)]
    for actual, expected in beside_reference(graph, outputs, target):
        close(actual, expected, 1e-5)


def random_window(random):
    rank = int(random.integers(1, 4))
    kernel, strides, dilations = (random.integers(1, most, rank) for most in (6, 4, 3))
    dilations = dilations if random.random() < 0.4 else np.ones(rank, int)
    pads = random.integers(0, 3, 2 * rank)
    windows = random.integers(5, 9, rank)
    image = (windows - 1) * strides + (kernel - 1) * dilations + 1 - pads[:rank] - pads[rank:]
    keywords = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
    return kernel.tolist(), windows.tolist(), image, random.integers(0, strides), keywords


@pytest.mark.parametrize("seed", range(16))
def test_transposed_convolutions(target, seed):
    graph = Fed(seed)
    kernel, windows, _, extra, keywords = random_window(graph.random)
    x, shape = graph.noise(2, 4, *windows), (4, 3, *kernel)
    outputs = [
        graph.ConvTranspose(x, weight, group=1 + seed % 2, output_padding=extra, **keywords)
        for weight in (graph.weight(*shape), graph.noise(*shape))
    ]
    for actual, expected in beside_reference(graph, outputs, target):
        close(actual, expected, 1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_columns_to_images(target, seed):
    graph = Fed(seed)
    kernel, windows, image, extra, keywords = random_window(graph.random)
    columns = graph.noise(2, 3 * int(np.prod(kernel)), int(np.prod(windows)))
    (actual,) = graph.run(graph.Col2Im(columns, image + extra, kernel, **keywords), target=target)

    before, after = np.reshape(keywords["pads"], (2, -1))
    padded = np.zeros((2, 3, *(before + image + extra + after)), np.float32)
    blocks = graph.feeds[columns].reshape(2, 3, *kernel, *windows)
    for tap in np.ndindex(*kernel):
        starts = np.multiply(tap, keywords["dilations"])
        ends = starts + np.subtract(windows, 1) * keywords["strides"] + 1
        padded[:, :, *map(slice, starts, ends, keywords["strides"])] += blocks[:, :, *tap]
    close(actual, padded[:, :, *map(slice, before, before + image + extra)], 1e-6)


@pytest.mark.parametrize("channels", [3, 19])
def test_sampling_few_and_many_channels(target, channels):
    graph = Fed()
    x = graph.noise(2, channels, 9, 11)
    grid, corners = graph.noise(2, 5, 18, 2), graph.random.uniform(-1, 5, (4, 2))
    regions = graph.feed(np.hstack([corners, corners * 2 + 3]).astype(np.float32)), [0, 1, 1, 0]
    bins = {"output_height": 2, "output_width": 3}
    outputs = [
        graph.GridSample(x, grid),
        graph.GridSample(x, grid, mode="nearest", padding_mode="reflection"),
        graph.RoiAlign(x, *regions, **bins),
        graph.RoiAlign(x, *regions, sampling_ratio=2, **bins),
        graph.RoiAlign(x, *regions, mode="max", **bins),
    ]
    for actual, expected in beside_reference(graph, outputs, target):
        close(actual, expected, 1e-5)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3)])
def test_deformable_convolutions(target, groups, offset_groups):
    graph = Fed()
    x, weight, bias = graph.noise(2, 18, 6, 7), graph.weight(4, 18 // groups, 2, 3), graph.weight(4)
    offsets, mask = (graph.noise(2, count * offset_groups, 5, 3) for count in (12, 6))
    keywords = {"group": groups, "offset_group": offset_groups, "strides": [1, 2]}
    outputs = [graph.DeformConv(x, weight, offsets, bias, mask, **keywords)]
    for actual, expected in beside_reference(graph, outputs, target):
        close(actual, expected, 1e-5)
