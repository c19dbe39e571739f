// What test_web.py calls in Node and in browsers.
import { load } from "./tenon.mjs";

const ARRAYS = {
  ...{ float16: Uint16Array, bfloat16: Uint16Array, float32: Float32Array, float64: Float64Array },
  ...{ int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array },
  ...{ uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array },
};

const hex = ({ data }) =>
  Array.from(new Uint8Array(data.buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Runs NAME/model.wasm on NAME/input0... in every way, and gives the outputs' bytes. */
export async function exercise(address, name) {
  const folder = address + name;
  const model = await load(`${folder}/model.wasm`, { threads: 3 });
  const inputs = {};
  for (const [at, { name, dtype }] of model.inputs.entries())
    inputs[name] = new ARRAYS[dtype](await (await fetch(`${folder}/input${at}`)).arrayBuffer());

  // The second run on a worker is under way while this thread runs too.
  const results = [model.run(inputs), await model.runAsync(inputs)];
  const pending = model.runAsync(Object.values(inputs));
  results.push(model.run(inputs), await pending);
  model.close();
  const runs = results.map((outputs) => model.outputs.map(({ name }) => hex(outputs[name])));
  return { threads: model.threads, runs };
}

export async function tutorialStatus() {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.src = "tutorial/index.html";
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 50));
    const status = frame.contentDocument?.getElementById("status")?.textContent;
    if (status && status !== "Loading") return status;
  }
}
