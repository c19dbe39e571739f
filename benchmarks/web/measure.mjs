// Times model.wasm on the file `inputs`, in seconds. Models are kept by their number of threads.
import { load } from "./tenon.mjs";

const ARRAYS = { float32: Float32Array, int64: BigInt64Array };
const models = new Map();
let inputs;

async function timed(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** Gives the time of loading, without the download, and of the first run. */
export async function open(address, options) {
  const download = async (name) => (await fetch(address + name)).arrayBuffer();
  const [file, contents] = await Promise.all(["model.wasm", "inputs"].map(download));
  let model;
  const loading = await timed(async () => (model = await load(file, options)));
  if (model.threads !== options.threads) throw new Error(`it has ${model.threads} threads`);
  models.set(model.threads, model);

  let end = 0;
  inputs = model.inputs.map(({ dtype, shape }) => {
    const bytes = shape.reduce((a, b) => a * b, ARRAYS[dtype].BYTES_PER_ELEMENT);
    return new ARRAYS[dtype](contents.slice(end, (end += bytes)));
  });
  return [loading, await timed(() => model.run(inputs))];
}

/** Calls the `methods` in turns, at least three times, and gives a list of times for each. */
export async function repeat(address, threads, methods, seconds) {
  const model = models.get(threads);
  const times = methods.map(() => []);
  const deadline = performance.now() + 1000 * seconds;
  while (times[0].length < 3 || performance.now() < deadline)
    for (const [at, method] of methods.entries())
      times[at].push(await timed(() => model[method](inputs)));
  return times;
}
