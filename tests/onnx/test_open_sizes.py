"""Dimensions that stay open: their options, the formulas of sizes, and what the model teaches."""

from argparse import ArgumentParser

import numpy as np
import pytest

import tenon
from tenon.commands import compile_flags
from tenon.models.reference import run_reference
from tests.models import Graph
from tests.onnx.harness import close, counting, refusal, same

END = 2**63 - 1


def agree(graph, outputs, *cases, **options):
    """Compiles once, and compares with ONNX Runtime on each case: a shape for each input."""
    outputs = [outputs] if isinstance(outputs, str) else outputs
    model = graph.model(*outputs)
    module = tenon.compile(model, **options)
    for shapes in cases:
        feeds = {
            port.name: graph.random.standard_normal(shape).astype(np.float32)
            for port, shape in zip(graph.inputs, shapes, strict=True)
        }
        expected = run_reference(model, feeds, outputs)
        for name, actual in zip(outputs, module.run(feeds), strict=True):
            close(actual, expected[name])
    return module


def failure(module, *shapes):
    with pytest.raises(tenon.InputError) as caught:
        module(*(np.ones(shape, np.float32) for shape in shapes))
    return str(caught.value)


def extent(graph, x, axis):
    return graph.Gather(graph.Shape(x), [axis])


def ranges(module):
    return {name: (it.min, it.max, it.typical) for name, it in module.variants[0].open_dims.items()}


def test_typical_sizes_follow_from_names_and_places():
    graph = Graph()
    shapes = [["n", 3, "h", None], ["batch", "tokens"], ["steps", "batch_size", 4]]
    outputs = [graph.Neg(graph.input(f"x{i}", shape)) for i, shape in enumerate(shapes)]
    module = tenon.compile(graph.model(*outputs))
    assert module.inputs[0].shape == ("n", 3, "h", "x0[3]")
    typical = [port.typical_shape for port in module.inputs]
    assert typical == [(1, 3, 224, 224), (1, 128), (128, 1, 4)]


def test_bounds_mix_with_sizes_and_lists():
    graph = Graph()
    model = graph.model(graph.Neg(graph.input("x", ["batch", "seq", None])))
    dims = {"batch": [1, 2], "seq": tenon.Dim(min=2, max=9), "x[2]": 3}
    module = tenon.compile(model, dims=dims)
    assert len(module.variants) == 2 and ranges(module) == {"seq": (2, 9, 9)}
    same(module(counting(2, 5, 3))[0], -counting(2, 5, 3))
    assert "seq" in failure(module, (1, 10, 3))
    shaped = tenon.compile(model, shapes={"x": (4, tenon.Dim(min=7, max=7), tenon.Dim(typical=5))})
    assert shaped.inputs[0].shape == (4, 7, "x[2]") and shaped.inputs[0].typical_shape == (4, 7, 5)


@pytest.mark.parametrize("fields", [{"min": 3, "max": 2}, {"max": 4, "typical": 5}, {"min": -1}])
def test_a_dim_that_no_size_fits(fields):
    with pytest.raises(tenon.InputError, match="Dim"):
        tenon.Dim(**fields)


def test_ranges_on_the_command_line():
    parser = ArgumentParser()
    compile_flags.add_sizes(parser)
    words = ["--dim", "seq=1..512@32", "--dim", "n=4,@2", "--shape", "x=..64x63x8.."]
    options = parser.parse_args(words)
    assert compile_flags.dims(options) == {
        "seq": [tenon.Dim(1, 512, 32)],
        "n": [4, tenon.Dim(typical=2)],
    }
    assert compile_flags.shapes(options) == {"x": [tenon.Dim(max=64), 63, tenon.Dim(min=8)]}
    for wrong in ("seq=9..3", "seq=1...3", "seq="):
        with pytest.raises(SystemExit):
            parser.parse_args(["--dim", wrong])


def test_shape_arithmetic_gives_formulas_and_no_kernel():
    graph = Graph()
    x = graph.input("x", ["b", "s", 12])
    b, s, width = (extent(graph, x, axis) for axis in range(3))
    # As PyTorch writes expand(b, -1, -1), and as converters halve a size in floats.
    wanted = graph.Concat(b, [-1, -1], axis=0)
    y = graph.Expand(x, graph.Where(graph.Equal(wanted, -1), 1, wanted))
    third = graph.Cast(graph.Floor(graph.Div(graph.Cast(width, to=1), 3.0)), to=7)
    y = graph.Reshape(y, graph.Concat(graph.Mul(b, s), [-1], third, axis=0))
    half = graph.Cast(graph.Ceil(graph.Mul(graph.Cast(s, to=1), 0.5)), to=6)
    z = graph.Slice(x, [0], graph.Cast(half, to=7), [1])
    module = agree(graph, [graph.Neg(y), graph.Neg(z)], [(2, 5, 12)], [(1, 1, 12)])
    assert [port.shape for port in module.outputs] == [("b * s", 3, 4), ("b", "(s + 1) / 2", 12)]
    assert len(module.kernels) == 2


def test_padding_to_whole_windows_rounds_the_size_up():
    graph = Graph()
    x = graph.input("x", ["n"])
    spare = graph.Mod(graph.Sub(7, graph.Mod(graph.Shape(x), 7)), 7)
    windows = graph.Reshape(graph.Pad(x, graph.Concat([0], spare, axis=0)), [-1, 7])
    module = agree(graph, windows, [(1,)], [(14,)], [(15,)])
    assert module.outputs[0].shape == ("(n + 6) / 7", 7)


def test_sizes_as_values():
    graph = Graph()
    x = graph.input("x", ["b", "s"])
    scaled = graph.Div(x, graph.Sqrt(graph.Cast(extent(graph, x, 1), to=1)))
    agree(graph, [scaled, graph.Shape(x), graph.Size(x)], [(2, 9)], [(0, 1)])


def test_a_size_that_float32_rounds_comes_from_the_data():
    graph = Graph()
    x = graph.input("x", ["n"])
    count = graph.Cast(graph.Mul(graph.Cast(graph.Shape(x), to=1), 0.7), to=7)
    module = agree(graph, graph.Slice(x, [0], count), [(10,)], [(9,)], [(0,)])
    assert module(counting(10))[0].shape == (7,)


def test_slices_clamp_at_every_size():
    graph = Graph()
    x = graph.input("x", ["n"])
    n = graph.Shape(x)
    bounds = [(1, 10**9, 1), (0, -1, 1), (-3, END, 2), (2, 5, 1), (-1, -END, -1), (4, 0, -2)]
    outputs = [graph.Slice(x, [start], [end], [0], [step]) for start, end, step in bounds]
    outputs += [graph.Slice(x, [0], graph.Sub(n, 1)), graph.Slice(x, graph.Sub(2, n), [END])]
    module = agree(graph, outputs, *([(size,)] for size in range(8)))
    assert {module.outputs[i].shape for i in (0, 1, 6)} == {("max(n - 1, 0)",)}


@pytest.mark.parametrize("how", ["slice", "range"])
def test_a_table_of_positions_bounds_the_length(how):
    graph = Graph()
    x, table = graph.input("x", ["batch", "seq", 4]), graph.weight(16, 4)
    length = extent(graph, x, 1)
    if how == "slice":
        positions = graph.Slice(np.arange(16)[None], [0], length, [1])
    else:
        positions = graph.Range(0, graph.Squeeze(length), 1)
    y = graph.Add(x, graph.Gather(table, positions))
    module = agree(graph, y, [(2, 16, 4)], [(1, 1, 4)], [(3, 0, 4)])
    assert ranges(module)["seq"] == (0, 16, 16) and len(module.kernels) == 1
    assert "input 'x'" in failure(module, (1, 17, 4))


def test_windows_bound_a_signal_and_set_its_typical_length():
    graph = Graph()
    y = graph.Conv(graph.input("x", [1, 1, "samples"]), graph.weight(2, 1, 10), strides=[50])
    y = graph.Conv(y, graph.weight(2, 2, 4))
    module = agree(graph, y, [(1, 1, 160)], [(1, 1, 333)])
    assert ranges(module) == {"samples": (160, None, 16000)}
    assert "samples" in failure(module, (1, 1, 159))


def test_equalities_are_learnt():
    graph = Graph()
    a, b = graph.input("a", ["rows", None]), graph.input("b", ["other", "width"])
    y = graph.Concat(graph.MatMul(a, graph.weight(5, 3)), b, axis=1)
    module = agree(graph, y, [(4, 5), (4, 2)], [(0, 5), (0, 0)])
    assert [port.shape for port in module.inputs] == [("rows", 5), ("rows", "width")]
    assert "input 'b'" in failure(module, (4, 5), (3, 2))


def test_typical_sizes_meet_a_requirement_that_waits_for_the_run():
    graph = Graph()
    y = graph.Reshape(graph.input("x", [1, "n"]), [-1, 5], name="fifths")
    module = agree(graph, graph.Neg(y), [(1, 15)], [(1, 5)])
    assert module.inputs[0].typical_shape == (1, 130)
    assert "fifths" in failure(module, (1, 7))


def test_either_side_of_a_broadcast_may_be_one():
    graph = Graph()
    a, b, c = (graph.input(name, [None, None]) for name in "abc")
    y = graph.Mul(graph.Add(graph.Add(a, b, name="sum"), c), a)
    cases = [[(3, 1), (1, 4), (3, 4)], [(1, 1), (1, 1), (2, 5)], [(0, 2), (1, 2), (1, 1)]]
    module = agree(graph, y, *cases)
    assert "sum" in failure(module, (2, 2), (3, 2), (1, 1))


def test_a_mask_that_cannot_lengthen_the_keys_leaves_their_length_alone():
    graph = Graph()
    x, mask = graph.input("x", [1, "seq", 8]), graph.input("mask", [1, 1, "past + 1"])
    scores = graph.Add(graph.MatMul(x, graph.Transpose(x, perm=[0, 2, 1])), mask)
    weights = graph.Softmax(scores)
    cases = [[(1, 5, 8), (1, 1, 5)], [(1, 5, 8), (1, 1, 1)]]
    module = agree(graph, [graph.MatMul(weights, x), graph.Shape(weights)], *cases)
    assert module.outputs[0].shape == (1, "seq", 8)
    assert failure(module, (1, 1, 8), (1, 1, 3))


@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_follows_the_size(padding):
    graph = Graph()
    x, window = graph.input("x", [1, 2, "h", "w"]), {"strides": [2, 3], "auto_pad": padding}
    outputs = [
        graph.Conv(x, graph.weight(3, 2, 3, 4), **window),
        graph.MaxPool(x, kernel_shape=[3, 4], **window),
        graph.AveragePool(x, kernel_shape=[3, 4], **window),
    ]
    agree(graph, outputs, [(1, 2, 6, 7)], [(1, 2, 7, 8)], [(1, 2, 1, 9)])


def test_resizes():
    graph = Graph()
    x, like = graph.input("x", ["n", 2, "h", "w"]), graph.input("like", ["height", "width"])
    sizes = graph.Concat(graph.Shape(x, end=2), graph.Shape(like), axis=0)
    outputs = [
        graph.Resize(x, None, [1.0, 1.0, 2.0, 3.0]),
        graph.Resize(x, None, [1.0, 1.0, 1.5, 0.7], mode="linear"),
        graph.Resize(x, None, None, sizes, mode="cubic"),
    ]
    module = agree(graph, outputs, [(2, 2, 5, 10), (7, 3)], [(1, 2, 1, 2), (1, 4)])
    assert module.outputs[0].shape == ("n", 2, "2 * h", "3 * w")


def test_signals_of_any_length():
    graph = Graph()
    x = graph.input("x", [2, "samples", 1])
    outputs = [graph.DFT(x), graph.STFT(x, 2, graph.weight(4))]
    agree(graph, outputs, [(2, 4, 1)], [(2, 13, 1)], [(2, 64, 1)])


def test_ranking_rows_of_any_length():
    graph = Graph()
    x = graph.input("x", ["rows", "n"])
    counts = [graph.Min(extent(graph, x, 1), most) for most in (3, 1000)]
    outputs = [name for k in counts for name in graph.TopK(x, k, outputs=2)]
    agree(graph, outputs, [(2, 1)], [(3, 37)], [(1, 700)])


def test_squeeze_without_axes_never_changes_the_rank_silently():
    graph = Graph()
    y = graph.Neg(graph.Squeeze(graph.input("x", ["batch", 1, 3])))
    module = agree(graph, y, [(2, 1, 3)], [(0, 1, 3)])
    assert "batch is 1, so a Squeeze without axes" in failure(module, (1, 1, 3))
    agree(graph, y, [(1, 1, 3)], dims={"batch": 1})


def test_what_needs_a_number_names_the_dimension():
    graph = Graph()
    y = graph.Conv(graph.input("x", [1, 1, 9]), graph.input("w", [1, 1, "taps"]))
    assert "dims={'taps': N} (--dim taps=N)" in refusal(graph.model(y))


def test_bounds_that_the_model_cannot_meet():
    graph = Graph()
    y = graph.Conv(graph.input("x", [1, 1, "n"]), graph.weight(1, 1, 5), name="wide")
    assert "node 'wide'" in refusal(graph.model(y), dims={"n": tenon.Dim(max=4)})
