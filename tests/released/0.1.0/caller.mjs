// Uses each part of the release's JavaScript interface on tests/samples/model.onnx.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { load, TenonError } from "./tenon.mjs";

const x = Float32Array.of(1, 10);
for (const source of ["model.wasm", readFileSync("model.wasm")]) {
  const model = await load(source, { threads: 1, warmUp: false });
  const ports = [...model.inputs, ...model.variants[0].outputs];
  assert.deepEqual(
    ports.map(({ name, dtype, shape }) => `${name} ${dtype} ${shape}`),
    ["x float32 1,2", "y float32 1,3"],
  );
  assert.equal(model.threads, 1);
  const runs = [model.run([x]), model.run({ x: { data: x, shape: [1, 2] } })];
  for (const { y } of [...runs, await model.runAsync({ x })])
    assert.deepEqual([y.data, y.shape], [Float32Array.of(41, 52, 0), [1, 3]]);
  assert.throws(() => model.run([new Float32Array(3)]), TenonError);
  model.close();
}
