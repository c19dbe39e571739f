"""Each form of state gives what the same model gives when its caller carries the tensors."""

import numpy as np
import pytest

import tenon
from tests.models import Graph
from tests.state import subjects
from tests.state.subjects import HEADS, PLAIN, SIZE, WIDTH, Twin, failing, slow, tokens

TARGETS = ["native", slow("opencl:gpu")]


def check_failure_changes_nothing(twin, inputs):
    with pytest.raises(tenon.InputError, match="Gather"):
        twin.module.run(failing(inputs), state=twin.state)
    twin.check()


def bytes_written(module):
    """By all the steps of a run at the typical sizes, with what they read."""
    return sum(step["bytes"] for step in module.manifest["variants"][0]["kernels"])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("model", "in_place"),
    [
        (subjects.decoder, True),
        (subjects.attention_operator, True),
        (subjects.stacked_decoder, True),
        (subjects.sliding_decoder, False),
    ],
)
def test_a_cache_grows(model, in_place, target):
    twin = Twin(model(), target=target)
    assert [port.name for port in twin.module.inputs] == ["ids", "at"]
    assert {tensor.in_place for tensor in twin.module.state} == {in_place}
    for batch in (1, 2):
        twin.start_empty(batch)
        for count in (3, 1, 1, 17):
            twin.step(tokens(count, batch))
        check_failure_changes_nothing(twin, tokens(90, batch))
        twin.step(tokens(1, batch))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_no_step_copies_the_past(dtype):
    graph = Graph()
    new = graph.Neg(graph.input("new", [2, 1, 5], dtype))
    graph.Concat(graph.input("past", [2, "length", 5], dtype), new, axis=1, outputs=["present"])
    dims = {"length": tenon.Dim(typical=10_000)}
    module = tenon.compile(graph.model("present"), state="cache", dims=dims)
    assert bytes_written(module) < 100
    state = module.new_state()
    rows = np.arange(30, dtype=dtype).reshape(2, 3, 5)
    for at in range(3):
        assert module.run([rows[:, at : at + 1]], state=state) == []
    np.testing.assert_array_equal(state["past"], -rows, strict=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-5), slow(np.float16, 2e-2)])
def test_a_merged_decoder_appends_in_one_side_and_keeps_the_encoders_keys(dtype, atol, target):
    twin = Twin(subjects.merged_decoder(dtype), atol=atol, target=target)
    own, cross = twin.module.state
    assert (own.in_place, own.growing_axis, cross.in_place, cross.growing_axis) == (1, 2, 1, None)
    encoded = np.random.default_rng(0).standard_normal((2, 9, WIDTH)).astype(dtype)

    def inputs(count, has_past):
        return tokens(count, 2) | {"encoded": encoded, "use_cache_branch": np.array([has_past])}

    twin.start_empty(2)
    for count, has_past in [(4, False), (1, True), (30, True), (2, False), (1, True)]:
        twin.step(inputs(count, has_past))
        check_failure_changes_nothing(twin, inputs(3, not has_past))
    twin.state.truncate(1)
    assert [twin.state[name].shape[2] for name in twin.state] == [1, 9]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("mode", "starts"),
    [
        ("linear", [[0], [3], [1], [13]]),
        ("linear", [[0, 0], [3, 7], [13, 2]]),
        slow("circular", [[0, 1], [15, 4], [35, 19]]),
    ],
)
def test_scattered_rows_are_overwritten_in_place_and_restored(mode, starts, target):
    batch = len(starts[0])
    dims = {"batch": 1} if batch == 1 else None
    twin = Twin(subjects.scatter_decoder(mode), dims=dims, target=target)
    assert twin.module.state[0].in_place
    twin.start_empty(batch)
    for seed, start in enumerate(starts):
        twin.step(tokens(3, batch, seed) | {"starts": np.array(start)})
        check_failure_changes_nothing(twin, tokens(2, batch) | {"starts": np.array(start)})
    if mode == "linear":
        with pytest.raises(tenon.InputError, match="write index"):
            twin.module.run(tokens(3, batch) | {"starts": np.full(batch, 14)}, state=twin.state)
        twin.check()


def test_rows_that_are_read_later_are_not_overwritten():
    graph = Graph(opset=24)
    old, rows = graph.input("cache", [1, 4, 2]), graph.input("rows", [1, 1, 2])
    graph.TensorScatter(old, graph.Neg(rows), np.array([1]), outputs=["new_cache"])
    model = graph.model(graph.Sub("new_cache", old), "new_cache")
    module = tenon.compile(model, state="cache")
    state = module.new_state()
    changes = [module.run([np.full((1, 1, 2), x, np.float32)], state=state)[0] for x in (1, 3)]
    assert [change[0, :, 0].tolist() for change in changes] == [[0, -1, 0, 0], [0, -2, 0, 0]]


@pytest.mark.parametrize("target", ["native", "opencl:cpu"])
@pytest.mark.parametrize("declared", [None, 3])
def test_a_state_of_fixed_size_starts_as_zeros(declared, target):
    twin = Twin(subjects.detector(declared), {"state": "stateN"}, target=target)
    audio = np.random.default_rng(0).standard_normal((3, 3, 6), np.float32)
    twin.start({"state": np.zeros((2, 3, 5), np.float32)})
    for _ in range(2):
        for chunk in audio:
            twin.step({"audio": chunk, "at": np.array(0)})
        check_failure_changes_nothing(twin, {"audio": audio[0]})
        twin.state.reset()
        twin.arrays["state"] = np.zeros((2, 3, 5), np.float32)
    with pytest.raises(tenon.InputError, match="no tensor of this state grows"):
        twin.state.truncate(0)


def test_an_input_that_never_changes_must_be_given_and_outlasts_a_reset():
    twin = Twin(subjects.cross_decoder())
    assert [tensor.output for tensor in twin.module.state] == ["present_key_self_0", None]
    with pytest.raises(tenon.InputError, match="'past_key_cross_0' has no value yet"):
        twin.module.run(tokens(1), state=twin.module.new_state())
    cross = np.random.default_rng(0).standard_normal((1, HEADS, 7, SIZE), np.float32)
    empty = np.zeros((1, HEADS, 0, SIZE), np.float32)
    twin.start({"past_key_cross_0": cross}, given=True)
    for _ in range(2):
        twin.arrays["past_key_self_0"] = empty
        twin.step(tokens(2))
        twin.step(tokens(1))
        twin.state.reset()


@pytest.mark.parametrize("target", TARGETS)
def test_work_on_an_input_that_never_changes_is_done_once(target):
    twin = Twin(subjects.projecting_decoder(), {"encoded": None}, target=target)
    assert [tensor.name for tensor in twin.module.state] == ["encoded"]
    assert list(twin.module.variants[0].open_dims) == ["batch", "seq", "frames"]
    random = np.random.default_rng(0)
    twin.start({"encoded": random.standard_normal((2, 9, WIDTH), np.float32)}, given=True)
    check_failure_changes_nothing(twin, tokens(1, 2))
    for frames in (9, 9, 4):
        twin.step(tokens(3, 2))
        twin.state = twin.state.copy()
        twin.step(tokens(1, 2))
        twin.arrays["encoded"] = random.standard_normal((2, frames, WIDTH), np.float32)
        twin.state.update(twin.arrays)
    assert any("norm" in kernel.nodes for kernel in twin.module.kernels)
    profile = twin.module.profile(0.001, tokens(1, 2), state=twin.state)
    launched = {node for row in profile.rows if row.calls for node in row.nodes}
    assert "norm" not in launched and sum("MatMul" in node for node in launched) == 3


def test_a_batch_with_no_name_is_that_of_the_input():
    graph = Graph()
    graph.Add(graph.input("x", [None, 3]), graph.input("sum", [None, 3]), outputs=["next"])
    module = tenon.compile(graph.model("next"), state={"sum": "next"})
    assert module.state[0].shape == module.inputs[0].shape


def test_tensors_may_trade_places_and_be_returned_too():
    graph = Graph()
    a, b = graph.input("a", [2]), graph.input("b", [2])
    graph.Identity(b, outputs=["next_a"]), graph.Add(a, b, outputs=["next_b"])
    state = {"a": "next_a", "b": "next_b"}
    module = tenon.compile(graph.model("next_a", "next_b"), state=state, outputs=["next_b"])
    state = module.new_state({"b": [1, 2]})
    assert [module.run({}, state=state)[0][0] for _ in range(6)] == [1, 2, 3, 5, 8, 13]


def test_caches_are_found_by_their_names():
    ties = {
        "past_key_values.0.key": "present.0.key",
        "past_key_values.1.decoder.value": "present.1.decoder.value",
        "past_key_values.1.encoder.value": None,
        "past_key_values.2.key": "present_key_values.2.key",
        "past_key_self_3": "present_key_self_3",
        "past_key_cross_3": None,
        "past_4": "present_4",
        "value_cache_5": "updated_value_cache_5",
    }
    graph = Graph()
    for name, output in (ties | {"past_sequence_length": "y", "use_cache_branch": "z"}).items():
        graph.Neg(graph.input(name, [2]), outputs=[output or f"other{len(graph.nodes)}"])
    module = tenon.compile(graph.model("y", "z", *filter(None, ties.values())), state="cache")
    assert {tensor.name: tensor.output for tensor in module.state} == ties
    assert [port.name for port in module.outputs] == ["y", "z"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"state": "cache"}, "the model has no cache"),
        ({"state": "stateN"}, 'state must be "cache" or a dict'),
        ({"state": {"h": "stateN"}}, "names the input 'h', but the model's inputs are 'audio'"),
        ({"state": {"state": "h"}}, "names the output 'h'"),
        ({"state": {"audio": "stateN"}}, "'stateN' is float32.2, 3, 5., so it cannot become"),
        ({"state": {"at": None}, "constants": {"at": np.array(0)}}, "both state and a constant"),
    ],
)
def test_bad_ties_are_refused(options, words):
    with pytest.raises(tenon.InputError, match=words):
        tenon.compile(subjects.detector(3), **options)


def with_a_context(samples):
    """Its state is the last 4 samples of the input before, though the file leaves that open."""
    graph = Graph()
    x, context = graph.input("x", ["batch", samples]), graph.input("context", ["batch", "kept"])
    graph.Slice(x, [-4], [2**62], [1], outputs=["next"])
    model = graph.model(graph.Concat(context, x, axis=1), "next")
    return tenon.compile(model, state={"context": "next"}, **PLAIN)


def test_an_open_axis_starts_at_the_extent_that_every_run_leaves():
    module = with_a_context(6)
    [joined] = module.run([np.ones((3, 6), np.float32)], state=module.new_state())
    assert joined.tolist() == [[0] * 4 + [1] * 6] * 3


def test_an_extent_that_the_model_does_not_tell_is_not_guessed():
    module = with_a_context("samples")
    with pytest.raises(tenon.InputError, match="'context' has no value yet"):
        module.run([np.ones((3, 6), np.float32)], state=module.new_state())


def test_a_cache_that_may_not_be_empty_gets_no_past_of_zeros():
    dims = {"past": tenon.Dim(min=1)}
    module = tenon.compile(subjects.decoder(layers=1), state="cache", dims=dims, **PLAIN)
    with pytest.raises(tenon.InputError, match="has no value yet"):
        module.run(tokens(1), state=module.new_state())


def test_variants_do_not_share_what_follows_from_their_sizes():
    graph = Graph()
    x, table = graph.input("x", ["n", 2]), graph.input("table", [2, 2])
    count = graph.Cast(graph.Shape(x, end=1), to=1)
    model = graph.model(graph.MatMul(x, graph.MatMul(graph.Mul(table, count), table)))
    module = tenon.compile(model, state={"table": None}, dims={"n": [1, 3]}, **PLAIN)
    state = module.new_state({"table": np.eye(2, dtype=np.float32)})
    for n in (1, 3, 1):
        assert module.run([np.ones((n, 2), np.float32)], state=state)[0].tolist() == [[n, n]] * n


def test_variants_that_only_the_state_tells_apart_are_refused():
    with pytest.raises(tenon.InputError, match="differ only in the shape of the state 'encoded'"):
        tenon.compile(
            subjects.projecting_decoder(), state={"encoded": None}, dims={"frames": [4, 9]}, **PLAIN
        )
