"""State from C++, in static libraries and in WebAssembly, against the Python package."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from tests.deploy.test_open_sizes import printed_by  # noqa: F401  (a fixture)
from tests.state import subjects
from tests.state.subjects import PLAIN, slow

HERE, PACKAGE = Path(__file__).parent, Path(tenon.__file__).parent


def ones(count):
    return {"ids": np.ones((1, count), np.int64), "at": np.array(0)}


def generated(module, counts):
    state = module.new_state()
    return [module.run(ones(count), state=state)[0].ravel().tolist() for count in counts], state


@pytest.fixture(scope="module")
def decoder():
    return tenon.compile(subjects.decoder(1), state="cache", **PLAIN)


def test_a_cpp_program(decoder, tmp_path):
    decoder.save(tmp_path / "m.so")
    flags = [f"-I{PACKAGE}/include", f"-L{PACKAGE}/lib", f"-Wl,-rpath,{PACKAGE}/lib"]
    command = ["c++", "-std=c++20", HERE / "Generate.cpp", *flags, "-ltenon_runtime", "-o", "main"]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output(["./main", "m.so"], cwd=tmp_path, text=True).splitlines()
    no_state, first, failure, *seconds, summary = printed
    (expected_first, expected_second), _ = generated(decoder, [3, 1])
    assert "needs a state" in no_state and "Gather" in failure
    assert np.float32(first) == expected_first[-1]
    assert list(map(np.float32, seconds)) == [expected_second[-1]] * 3
    assert summary == "past_key_values.0.key 4"


STEP = r"""
    static int step(TenonStaticState *state, int64_t count, int64_t at) {
      static const int64_t ids[] = {1, 1, 1, 1, 1, 1}, starts[] = {1};
      TenonStaticTensor inputs[] = {{ids, {1, count}}, {starts, {1}}, {&at, {0}}};
      inputs[M_INPUTS - 1] = inputs[2];
      int status;
      while ((status = m_run(inputs, &y, state, &context)) == TENON_STATIC_NO_ROOM) {
        context.workspace_bytes = context.needed_bytes;
        context.workspace = realloc(context.workspace, context.workspace_bytes);
      }
      if (status)
        puts(context.message);
      else
        printf("%.9g\n", ((const float *)y.data)[count * 12 - 1]);
      return status;
    }
    static TenonStaticState make(int64_t length) {
      TenonStaticState state;
      m_state_init(&state, malloc(m_state_init(&state, NULL, 1, length)), 1, length);
      return state;
    }"""


@pytest.mark.parametrize("model", [subjects.sliding_decoder, slow(subjects.decoder)])
def test_a_static_library_keeps_a_cache(model, printed_by):  # noqa: F811
    body = r"""
        int main(void) {
          TenonStaticState state = make(4), other = make(4);
          step(&state, 3, 0);
          step(&state, 1, 9);
          step(&state, 2, 0);
          tenon_static_state_copy(&other, &state);
          step(&state, 1, 0);
          step(&other, 1, 0);
          tenon_static_state_truncate(&other, 3);
          tenon_static_state_reset(&state);
          for (int32_t index = 0; index < M_STATE_TENSORS; ++index) {
            static float data[100];
            TenonStaticTensor tensor = {data, {0}};
            tenon_static_state_read(&other, index, tensor.shape, data);
            tenon_static_state_write(&state, index, &tensor);
          }
          step(&state, 1, 0);
          printf("%d\n", (int)tenon_static_state_length(&state));
        }"""
    first, failure, full, *seconds, length = printed_by(model(), STEP + body, "--state", "cache")
    expected, _ = generated(tenon.compile(model(), state="cache", **PLAIN), [3, 1])
    assert "Gather" in failure and "the state is full" in full and length == "4"
    np.testing.assert_allclose(
        list(map(float, [first, *seconds])), [expected[0][-1]] + [expected[1][-1]] * 3, atol=1e-6
    )


def test_a_static_library_restores_overwritten_rows(printed_by):  # noqa: F811
    body = r"""
        int main(void) {
          TenonStaticState state = make(0);
          step(&state, 1, 0);
          step(&state, 5, 9);
          step(&state, 1, 0);
        }"""
    model, flags = subjects.scatter_decoder(), ["--state", "cache"]
    first, failure, again = printed_by(model, STEP + body, *flags, compiler=["g++"])
    assert "Gather" in failure and float(first) == float(again)


@pytest.mark.full
def test_a_static_library_prepares_again_after_a_write(printed_by):  # noqa: F811
    body = r"""
        int main(void) {
          static float data[2 * 12] = {1};
          TenonStaticTensor encoded = {data, {1, 2, 12}};
          TenonStaticState state = make(2);
          for (int turn = 0; turn < 2; data[++turn] = 5) {
            tenon_static_state_write(&state, M_STATE_TENSORS - 1, &encoded);
            step(&state, 1, 0);
            step(&state, 1, 0);
          }
        }"""
    printed = printed_by(subjects.projecting_decoder(), STEP + body, "--state", "encoded=")
    first, again, changed, changed_again = map(float, printed)
    assert first == again != changed == changed_again


def test_the_javascript_loader(tmp_path):
    expected = {"counts": [3, 1, 40, 100, 1]}
    models = {"decoder": subjects.decoder(1), "sliding": subjects.sliding_decoder()}
    for name, model in models.items():
        logits, state = generated(tenon.compile(model, state="cache", **PLAIN), expected["counts"])
        expected[name] = {"logits": logits, "state": state[state.keys()[0]].ravel().tolist()}
    for name, model in (models | {"scatter": subjects.scatter_decoder()}).items():
        tenon.compile(model, state="cache", target="wasm32", **PLAIN).save(
            tmp_path / f"{name}.wasm"
        )
    projecting = subjects.projecting_decoder()
    tenon.compile(projecting, state={"encoded": None}, target="wasm32", **PLAIN).save(
        tmp_path / "once.wasm"
    )
    (tmp_path / "expected.json").write_text(json.dumps(expected))
    shutil.copy(HERE / "state.test.mjs", tmp_path)
    subprocess.run(["node", "state.test.mjs"], cwd=tmp_path, check=True, timeout=300)
