"""The commands that measure and verify, on a model with state."""

import jsonschema
import numpy as np
import onnx
import pytest

import tenon
from tenon.comparison.inputs import alike_inputs
from tenon.track.suite import read_suite
from tenon.verification.cases import given_case
from tests.deploy.cases import Case, case_of
from tests.guards.test_guard_pages import run_cases
from tests.host.test_manifest import SCHEMA, closed
from tests.models import perceptron
from tests.state import subjects
from tests.state.subjects import HEADS, SIZE, slow, tokens

KEY = "past_key_values.0.key"


@pytest.fixture(scope="module")
def masked():
    return tenon.compile(subjects.masked_decoder(), state="cache")


@pytest.fixture
def saved(command, masked):
    onnx.save(subjects.masked_decoder(), "m.onnx")
    masked.save("m.so")


def test_the_manifest_follows_the_schema(masked):
    jsonschema.validate(masked.manifest, closed(SCHEMA))
    assert masked.manifest["requires"] == ["open_sizes", "state"]
    initial = masked.manifest["variants"][0]["state"][0]["initial_shape"]
    assert initial == [{"input": 0, "axis": 0}, HEADS, 0, SIZE]


def test_seeded_inputs_suit_the_state(masked):
    state = masked.new_state()
    masked.run(masked.sample_inputs(dims={"seq": 5}), state=state)
    inputs = masked.sample_inputs(context=state.length)
    assert (inputs["ids"].shape, inputs["attention_mask"].shape) == ((1, 1), (1, 6))


def test_measuring_leaves_the_state_as_it_was(masked):
    state = masked.new_state()
    masked.run(masked.sample_inputs(dims={"seq": 5}), state=state)
    before = state[KEY]
    assert masked.benchmark(0.001, state=state).median > 0
    assert masked.profile(0.001, state=state).rows
    np.testing.assert_array_equal(state[KEY], before)


@pytest.mark.parametrize(
    "arguments",
    [
        ["bench", "m.so", "--min-time", 0.001],
        ["profile", "m.so", "--min-time", 0.001],
        ["compare", "m.so", "m.so", "--max-seconds", 0.05, "--threshold", 100],
    ],
    ids=lambda arguments: arguments[0],
)
def test_timing_commands_start_from_the_context(arguments, command, saved, monkeypatch):
    lengths, split = set(), tenon.Module._split

    def spy(module, arrays):
        lengths.add(arrays[KEY].shape[2])
        return split(module, arrays)

    monkeypatch.setattr(tenon.Module, "_split", spy)
    assert command(*arguments, "--context", 37).status == 0
    assert lengths == {37}


def test_verify_compares_the_state_too(command, saved):
    checks = command("verify", "m.onnx", "m.so", "--context", 37, "--json").json["outputs"]
    assert [check["name"] for check in checks if check["passed"]] == [
        "masked",
        "logits",
        "present.0.key",
        "present.0.value",
    ]
    assert 38 in checks[0]["dims"].values()
    result = tenon.verify("m.onnx", "m.so")
    assert result.passed and len(result.outputs) == 5 * len(checks)


def test_verify_starts_from_a_past_that_the_model_made(masked):
    feeds = given_case(masked, None, context=30).feeds
    assert feeds[KEY].shape[2] == 30
    assert len(np.unique(feeds[KEY][0, 0], axis=0)) <= subjects.VOCABULARY


def test_verify_finds_a_state_that_differs(masked):
    model = subjects.masked_decoder()
    (node,) = [node for node in model.graph.node if node.output == ["present.0.value"]]
    node.op_type = "Neg"
    result = tenon.verify(model, masked, locate=False)
    assert {check.name for check in result.outputs if not check.passed} == {"present.0.value"}


@pytest.mark.full
def test_verify_takes_both_sides_of_a_merged_decoder():
    result = tenon.verify(subjects.merged_decoder(), state="cache", atol=1e-5)
    assert result.passed and {0, 1} <= {check.dims["past"] for check in result.outputs}


def test_compile_inspect_and_run(command):
    onnx.save(subjects.detector(3), "m.onnx")
    assert "INPUT=OUTPUT" in command("compile", "m.onnx", "--state", "state").err
    assert command("compile", "m.onnx", "--state", "state=stateN", "-o", "m.so").status == 0
    assert ["state", "float32", "2x3x5", "stateN", "whole"] in [
        line.split() for line in command("inspect", "m.so").out.splitlines()
    ]
    np.savez("inputs.npz", audio=np.ones((3, 6), np.float32), at=0)
    assert command("run", "m.so", "-i", "inputs.npz", "-o", "outputs.npz").status == 0
    with np.load("outputs.npz") as outputs:
        np.testing.assert_array_equal(outputs["stateN"][:1], outputs["logits"])


def test_compile_points_out_a_cache_that_could_stay_in_place(command):
    onnx.save(subjects.decoder(layers=1), "decoder.onnx")
    assert "--state cache" in command("compile", "decoder.onnx").out
    assert "--state cache" not in command("compile", "decoder.onnx", "--state", "cache").out


def test_a_context_needs_a_state_that_grows():
    with pytest.raises(tenon.InputError, match="no state that grows"):
        tenon.compile(perceptron()).benchmark(context=5)


def test_a_suite_names_the_state_and_the_context(tmp_path):
    text = '[cases.a]\nmodel = "m.onnx"\nstate = { h = "next", keys = "" }\ncontext = 9\n'
    (tmp_path / "tenon.toml").write_text(text)
    case = read_suite(tmp_path / "tenon.toml").cases["a"]
    assert (case.options, case.context) == ({"state": {"h": "next", "keys": ""}}, 9)


@pytest.mark.full
def test_the_tuner_times_a_model_from_a_context(tmp_path):
    model, records = subjects.masked_decoder(), tmp_path / "records.jsonl"
    tuning = tenon.tune(model, records, trials=3, state="cache", context=20, threads=1)
    assert [trial.status for trial in tuning.history] == ["ok"] * 3
    assert tuning.history[0].model_default_seconds > 0


@pytest.mark.parametrize("model", [subjects.stacked_decoder, slow(subjects.scatter_decoder)])
def test_appends_stay_inside_their_buffers(model, tmp_path):
    def stored(arrays, name):
        """The state comes last, with its length outermost."""
        others = {key: array for key, array in arrays.items() if key != name}
        return others | {name: np.ascontiguousarray(np.moveaxis(arrays[name], -2, 0))}

    model, random, cases, shaped = model(), np.random.default_rng(0), [], []
    for batch, length, count in [(1, 0, 1), (2, 5, 3), (3, 9, 1)]:
        starts = {"starts": np.arange(batch) * 2 + length}
        past = {
            "past_0": random.standard_normal((2, batch, HEADS, length, SIZE), np.float32),
            "key_cache": random.standard_normal((batch, HEADS, 16, SIZE), np.float32),
        }
        case = case_of(model, tokens(count, batch) | starts | past)
        (name,) = past.keys() & case.inputs.keys()
        cases.append(
            Case(model, stored(case.inputs, name), stored(case.expected, [*case.expected][-1]))
        )
        shaped.append({key: case.inputs[key] for key in cases[-1].inputs})
    (tmp_path / "has_cache").touch()
    run_cases(model, cases, shaped, tmp_path, "native")


def test_seeded_inputs_take_the_batch_of_the_state_that_is_measured(masked):
    state = masked.new_state()
    masked.run(masked.sample_inputs(dims={"batch": 3, "seq": 5}), state=state)
    inputs, _ = masked._to_measure(None, state, None)
    assert (inputs["ids"].shape, inputs["attention_mask"].shape) == ((3, 1), (3, 6))
    assert masked.benchmark(0.001, state=state).median > 0


def test_a_seeded_state_takes_a_batch_that_has_no_name():
    module = tenon.compile(subjects.detector(), state={"state": "stateN"}, **subjects.PLAIN)
    audio = np.ones((4, 6), np.float32)
    result = tenon.verify(subjects.detector(), module, inputs={"audio": audio})
    assert result.passed and set(result.outputs[0].dims.values()) == {4}


def test_the_default_context_fits_in_a_bounded_mask():
    dims = {"total": tenon.Dim(max=16)}
    module = tenon.compile(subjects.masked_decoder(), state="cache", dims=dims, **subjects.PLAIN)
    for context in (None, 0):
        assert module.benchmark(0.001, context=context).median > 0


def test_a_front_cut_keeps_the_outputs_of_the_state():
    model = subjects.decoder(layers=1)
    cuts = {"start_at": model.graph.node[0].output[:], "outputs": ["logits"]}
    result = tenon.verify(model, state="cache", context=3, **cuts, **subjects.PLAIN)
    assert result.passed
    assert [it.name for it in result.outputs] == ["logits", "present.0.key", "present.0.value"]


def test_compare_gives_each_side_a_cache_of_its_own_type():
    models = [subjects.decoder(1, dtype) for dtype in (np.float32, np.float16)]
    modules = [tenon.compile(model, state="cache", **subjects.PLAIN) for model in models]
    caches = [(it[KEY].shape[2], it[KEY].dtype) for it in alike_inputs(modules, None, 9)]
    assert caches == [(9, np.float32), (9, np.float16)]
