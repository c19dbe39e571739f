// What tenon.mjs does with open sizes. test_open_sizes.py runs this beside the models that it loads.
import assert from "node:assert/strict";
import test from "node:test";

import { load, TenonError } from "./tenon.mjs";

const refusal = (words) => (error) => error instanceof TenonError && error.message.includes(words);
const ramp = (length) => Float32Array.from({ length }, (_, at) => at % 1000);
const trips = (count) => [BigInt64Array.of(BigInt(count))];

test("any size runs on any thread, as the memory grows", async () => {
  const model = await load("outer.wasm", { threads: 3 });
  assert.deepEqual(model.outputs[0].shape, ["m", "n"]);
  for (const [m, n] of [[2, 3], [0, 5], [1, 1], [1500, 1001], [7, 2]]) {
    const inputs = { a: ramp(m), b: { data: ramp(n), shape: [n] } };
    const data = ramp(m * n).map((_, at) => inputs.a[Math.floor(at / n)] + inputs.b.data[at % n]);
    const pending = model.runAsync(inputs);
    assert.deepEqual(model.run(inputs).sum, { data, shape: [m, n] });
    assert.deepEqual((await pending).sum, { data, shape: [m, n] });
  }
});

test("sizes that break a bound, or the memory, are refused", async () => {
  const model = await load("outer.wasm", { warmUp: false });
  for (const [inputs, words] of [
    [[ramp(100001), ramp(1)], "100001"],
    [[ramp(100000), ramp(100000)], "40000000000 bytes"],
    [[{ data: ramp(4), shape: [2, 2] }, ramp(1)], "compiled for 'a' [m,1]"],
  ]) {
    assert.throws(() => model.run(inputs), refusal(words));
    await assert.rejects(model.runAsync(inputs), refusal(words));
  }
  assert.deepEqual(model.run([ramp(2), ramp(1)]).sum.data, Float32Array.of(0, 1));
});

test("sizes come from data", async () => {
  const model = await load("growing.wasm");
  for (const count of [3, 0, 900])
    assert.deepEqual(model.run(trips(count)).numbers, { data: ramp(count + 1), shape: [count + 1] });
});

test("a worker uses the memory of closed states again", async (context) => {
  const { mock } = context.mock.method(WebAssembly, "Memory");
  const model = await load("appending.wasm");
  const sizes = [];
  for (let turn = 0; turn < 8; ++turn) {
    const state = model.newState();
    await model.runAsync([ramp(100000)], { state });
    assert.deepEqual(state.get("past").data, ramp(100000));
    state.close();
    sizes.push(mock.calls.at(-1).result.buffer.byteLength);
  }
  assert.equal(sizes.at(-1), sizes[1]);
});

test("a signal ends an endless run", async () => {
  const model = await load("counting.wasm");
  const signal = AbortSignal.timeout(200);
  const endless = model.runAsync(trips(2 ** 31 - 1), { signal });
  const next = model.runAsync(trips(4));
  await assert.rejects(endless, { name: "TimeoutError" });
  assert.equal((await next).total.data[0], 4);
});

test("runs differ unless they have a seed", async () => {
  const model = await load("noise.wasm", { seed: 5 });
  const inputs = [ramp(6)];
  const [first, second] = [model.run(inputs), await model.runAsync(inputs)];
  assert.notDeepEqual(first, second);
  assert.deepEqual(await model.runAsync(inputs, { seed: 5n }), first);
  assert.notDeepEqual((await load("noise.wasm")).run(inputs), first);
  assert.throws(() => model.run(inputs, { seed: 0.5 }), refusal("seed must be a whole number"));
});
