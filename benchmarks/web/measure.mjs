// Times loading model.wasm, its first run, and then `run` and `runAsync` in turns.
import { load } from "./tenon.mjs";

const ARRAYS = { float32: Float32Array, int64: BigInt64Array };
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export default async function (address, { options, seconds, settle }) {
  const download = async (name) => (await fetch(address + name)).arrayBuffer();
  const file = await download("model.wasm");
  const contents = await download("inputs");
  // A browser that has just started is busy with itself.
  await new Promise((resolve) => setTimeout(resolve, 1000 * settle));

  let model;
  const loading = await timed(async () => (model = await load(file, options)));
  let end = 0;
  const inputs = model.inputs.map(({ dtype, shape }) => {
    const bytes = shape.reduce((a, b) => a * b, ARRAYS[dtype].BYTES_PER_ELEMENT);
    return new ARRAYS[dtype](contents.slice(end, (end += bytes)));
  });
  const first = await timed(() => model.run(inputs));

  await model.runAsync(inputs);
  const later = [];
  const ratios = [];
  const deadline = performance.now() + 1000 * seconds;
  while (later.length < 5 || performance.now() < deadline) {
    later.push(await timed(() => model.run(inputs)));
    ratios.push((await timed(() => model.runAsync(inputs))) / later.at(-1));
  }
  model.close();
  return { threads: model.threads, loading, first, later: median(later), async: median(ratios) };
}
