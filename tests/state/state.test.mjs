// What tenon.mjs does with state. test_deployment.py runs this beside the models that it loads.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { load, TenonError } from "./tenon.mjs";

const expected = JSON.parse(readFileSync("expected.json"));
const refusal = (words) => (error) => error instanceof TenonError && error.message.includes(words);
const step = (count, at = 0) => ({
  ids: { data: new BigInt64Array(count).fill(1n), shape: [1, count] },
  at: BigInt64Array.of(BigInt(at)),
});

function assertClose({ data }, values) {
  assert.equal(data.length, values.length);
  values.forEach((value, at) => assert.ok(Math.abs(data[at] - value) < 1e-5, `${at}: ${data[at]}`));
}

for (const name of ["decoder", "sliding"]) {
  test(`the cache of ${name} grows on either thread`, async () => {
    const model = await load(`${name}.wasm`, { threads: 2 });
    const state = model.newState();
    for (const [turn, count] of expected.counts.entries()) {
      assert.throws(() => model.run(step(50, 9), { state }), refusal("Gather"));
      const { logits } = await model[turn % 2 ? "runAsync" : "run"](step(count), { state });
      assertClose(logits, expected[name].logits[turn]);
    }
    assertClose(state.get(model.state[0].name), expected[name].state);
  });
}

test("a state is copied, cut back, set and reset", async () => {
  const model = await load("decoder.wasm");
  const state = model.newState();
  const [first, second] = expected.counts.map((count) => step(count));
  model.run(first, { state });
  const tensors = Object.fromEntries(model.state.map(({ name }) => [name, state.get(name)]));
  const others = [state.copy(), model.newState(tensors)];
  model.run(step(9), { state });
  state.truncate(others[0].length);
  for (const each of [state, ...others])
    assertClose(model.run(second, { state: each }).logits, expected.decoder.logits[1]);
  state.reset();
  assertClose(model.run(first, { state }).logits, expected.decoder.logits[0]);
});

test("overwritten rows are restored", async () => {
  const model = await load("scatter.wasm");
  const [state, starts] = [model.newState(), BigInt64Array.of(2n)];
  model.run({ ...step(2), starts }, { state });
  const before = state.get("key_cache");
  const ids = { data: BigInt64Array.of(4n, 5n, 6n), shape: [1, 3] };
  await assert.rejects(model.runAsync({ ...step(3, 9), ids, starts }, { state }), refusal("Gather"));
  assert.deepEqual(state.get("key_cache"), before);
  assert.ok(before.data.some((value) => value !== 0));
});

test("what was prepared follows an input that is replaced", async () => {
  const model = await load("once.wasm");
  assert.deepEqual(model.state.map(({ name }) => name), ["encoded"]);
  const encoded = (frames) => ({
    data: Float32Array.from({ length: 12 * frames }, (_, at) => Math.sin(at * frames)),
    shape: [1, frames, 12],
  });
  const state = model.newState({ encoded: encoded(2) });
  const first = model.run(step(1), { state });
  assert.deepEqual(await model.runAsync(step(1), { state }), first);
  state.set("encoded", encoded(3));
  const fresh = model.run(step(1), { state: model.newState({ encoded: encoded(3) }) });
  assert.deepEqual(model.run(step(1), { state }), fresh);
  assert.notDeepEqual(fresh, first);
});

test("mistakes are named", async () => {
  const model = await load("decoder.wasm");
  const state = model.newState();
  assert.throws(() => model.run(step(1)), refusal("needs a state"));
  assert.throws(() => state.get("key"), refusal("no tensor 'key'"));
  assert.throws(() => state.truncate(1), refusal("its length is 0"));
  const pending = model.runAsync(step(1), { state });
  assert.throws(() => model.run(step(1), { state }), refusal("in use"));
  await pending;
  state.close();
  assert.throws(() => model.run(step(1), { state }), refusal("closed"));
});
