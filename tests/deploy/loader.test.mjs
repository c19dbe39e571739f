// What tenon.mjs does with good and bad arguments. test_web.py runs this beside lookup.wasm, which
// picks rows of the table [[0, 1], [2, 3], [4, 5]] by "ids" of the shapes [1, 2], [2, 1] and [1, 3].
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { load, TenonError } from "./tenon.mjs";

const file = readFileSync("lookup.wasm");
const ids = (...values) => BigInt64Array.from(values, BigInt);
const refusal = (words) => (error) => error instanceof TenonError && error.message.includes(words);
const model = await load("lookup.wasm", { threads: 2 });

test("lengths or shapes pick the variant", () => {
  const rows = { data: Float32Array.of(4, 5, 0, 1, 2, 3), shape: [1, 3, 2] };
  assert.deepEqual(model.run({ ids: ids(2, 0, 1) }), { rows });
  assert.deepEqual(model.run([{ data: ids(2, 0), shape: [2, 1] }]).rows.shape, [2, 1, 2]);
});

test("a path, a URL, bytes and a response all load", async () => {
  const address = new URL("lookup.wasm", import.meta.url);
  for (const source of [address, address.href, file, new Response(file)])
    assert.equal((await load(source, { threads: 1 })).variants.length, 3);
});

test("runAsync copies its inputs, and answers in order", async () => {
  const data = ids(0, 0, 0);
  const runs = [0n, 1n, 2n].map((id) => model.runAsync([data.fill(id)]));
  const firsts = (await Promise.all(runs)).map(({ rows }) => rows.data[0]);
  assert.deepEqual(firsts, [0, 2, 4]);
});

test("bad inputs are named, and the model still runs", async () => {
  for (const [inputs, words] of [
    [{ id: ids(0, 0, 0) }, "with the inputs 'ids', but got 'id'"],
    [undefined, "but got none"],
    [[new Int32Array(3)], "input 'ids' is int64: give a BigInt64Array, not Int32Array"],
    [[ids(0)], "got 'ids' with 1 elements, but the model was compiled for 'ids' [1,2]; or"],
    [[{ data: ids(0, 0, 0), shape: [3, 1] }], "3 elements as [3,1]"],
    [[ids(0, 0)], "give each input as {data, shape}"],
    [[ids(0, 3, 0)], "node 'pick': "],
  ]) {
    assert.throws(() => model.run(inputs), refusal(words));
    await assert.rejects(model.runAsync(inputs), refusal(words));
  }
  assert.equal((await model.runAsync([ids(1, 1, 1)])).rows.data[0], 2);
});

test("bad files and options are named", async () => {
  const newer = Buffer.from(file);
  newer[newer.indexOf("TNON") + 4] = 9;
  // The producer's name makes room for the feature's, so that no length changes.
  const demand = (found) => '"requires":["flight"]'.padEnd(found.length);
  const text = file.toString("latin1").replace(/"producer":"[^"]*","requires":\[\]/, demand);
  const demanding = Buffer.from(text, "latin1");
  for (const [source, words] of [
    ["missing.wasm", "cannot read missing.wasm: ENOENT"],
    [new Response("", { status: 404 }), "the server answered 404"],
    [Buffer.from("<!doctype html>"), "this is not WebAssembly"],
    [file.subarray(0, 8), "not a Tenon module"],
    [file.subarray(0, -1), "it is truncated"],
    [newer, "format version 9, but this tenon.mjs reads versions 1 to 2"],
    [demanding, "needs features that this tenon.mjs lacks: flight"],
  ])
    await assert.rejects(load(source), refusal(words));
  await assert.rejects(load(file, { threads: 0 }), refusal("threads must be a whole number"));
});

test("closing rejects what is pending, and what comes later", async () => {
  const own = await load(file);
  const pending = own.runAsync([ids(0, 0, 0)]);
  own.close();
  await assert.rejects(pending, refusal("the model was closed"));
  assert.throws(() => own.run([ids(0, 0, 0)]), refusal("the model was closed"));
});
