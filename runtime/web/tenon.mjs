// Loads and runs Tenon's WebAssembly modules, in browsers and in Node. tenon.d.mts has the interface.
// This file is also the script of its own workers, so that a site has only one to serve.

const FORMAT = 1;
const MAGIC = 0x4e4f4e54;
const PAGE_BYTES = 65536;
const STACK_BYTES = 65536;
const WORKER_NAME = "tenon";
const IN_NODE = Boolean(globalThis.process?.versions?.node);

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

export class TenonError extends Error {
  name = "TenonError";
}

function require(holds, message) {
  if (!holds) throw new TenonError(message());
}

const builtIn = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
const countOf = (shape) => shape.reduce((product, extent) => product * extent, 1);
const bytesOf = (port) => countOf(port.shape) * ARRAYS[port.dtype].BYTES_PER_ELEMENT;

// The file

async function read(source) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  try {
    if (IN_NODE && !source.arrayBuffer && !/^(https?|data|blob):/.test(source)) {
      const { readFile } = await builtIn("fs/promises");
      return read(await readFile(/^file:/.test(source) ? new URL(source) : source));
    }
    const response = source.arrayBuffer ? source : await fetch(source);
    require(response.ok !== false, () => `the server answered ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    throw new TenonError(`cannot read ${source?.url ?? source}: ${cause.message}`, { cause });
  }
}

class Reader {
  constructor(bytes) {
    this.rest = bytes;
  }

  take(count) {
    require(count <= this.rest.length, () => "the module is damaged: it is truncated");
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  number() {
    const [byte] = this.take(1);
    return byte < 128 ? byte : byte - 128 + 128 * this.number();
  }

  sized() {
    return this.take(this.number());
  }

  name() {
    return String.fromCharCode(...this.sized().subarray(0, 64));
  }
}

/** Takes a module's file apart. The engine gets only `code`, so it never copies the weights. */
function parse(file) {
  const isWasm = String.fromCharCode(...file.subarray(0, 4)) === "\0asm";
  require(isWasm, () => "this is not WebAssembly; make a module with tenon compile --target wasm32");
  const reader = new Reader(file.subarray(8));
  const custom = new Map();
  let code;
  while (reader.rest.length > 0) {
    const start = file.length - reader.rest.length;
    const id = reader.number();
    const section = new Reader(reader.sized());
    if (id !== 0) continue;
    const name = section.name();
    custom.set(name, section.rest);
    if (name === ".tenon.header") code = file.slice(0, start);
  }
  require(code, () => "this is WebAssembly, but not a Tenon module");

  const header = new DataView(new Reader(custom.get(".tenon.header")).take(8).slice().buffer);
  require(header.getUint32(0, true) === MAGIC, () => "the module is damaged: its header is wrong");
  const version = header.getUint32(4, true);
  require(
    version === FORMAT,
    () => `the module has format version ${version}, but this tenon.mjs reads version ${FORMAT}`,
  );
  const weights = custom.get(".tenon.weights");
  require(weights, () => "the module is damaged: it is truncated");
  try {
    const text = new TextDecoder().decode(custom.get(".tenon.manifest").slice());
    return { code, weights, manifest: JSON.parse(text) };
  } catch (cause) {
    throw new TenonError("the module is damaged: its manifest is not JSON", { cause });
  }
}

/**
 * Sets whether `code` imports a shared memory, and gives how many pages it uses itself. Kernels have
 * no atomic instruction, so this one bit is all that differs between the two kinds of memory.
 */
function declareMemory(code, shared) {
  const [importSection, memoryKind, sharedBit] = [2, 2, 2];
  const sections = new Reader(code.subarray(8));
  while (sections.number() !== importSection) sections.sized();
  const imports = new Reader(sections.sized());
  for (imports.number(); ; imports.number()) {
    imports.name();
    imports.name();
    if (imports.number() !== memoryKind) continue;
    imports.take(1)[0] |= shared ? sharedBit : 0;
    return imports.number();
  }
}

async function compile(code, manifest) {
  try {
    return await WebAssembly.compile(code);
  } catch (cause) {
    const needs = manifest.variants[0].features.join(", ");
    const reason = `the module is damaged, or this engine lacks one of ${needs}`;
    throw new TenonError(`${reason}: ${cause.message}`, { cause });
  }
}

// Memory

/** Gives everything its address. The memory never grows, so views of it stay valid. */
function planMemory(firstPage, { weights, manifest: { variants } }, threads, contexts) {
  let end = firstPage * PAGE_BYTES;
  const allocate = (bytes) => {
    const start = end;
    end += Math.ceil(bytes / 128) * 128;
    return start;
  };
  const largest = (measure) => allocate(Math.max(...variants.map(measure)));
  const buffers = (role) =>
    variants[0][role].map((_, index) => largest((variant) => bytesOf(variant[role][index])));
  const thread = () => ({
    stack: allocate(STACK_BYTES) + STACK_BYTES,
    scratch: largest((variant) => variant.scratch_bytes),
  });
  const arenaBytes = Math.max(...variants.map((variant) => variant.arena_bytes));
  const context = () => ({
    ...thread(),
    arena: allocate(arenaBytes),
    inputs: buffers("inputs"),
    outputs: buffers("outputs"),
    pointers: largest((variant) => 4 * (variant.inputs.length + variant.outputs.length)),
  });
  return {
    threads,
    arenaBytes,
    weightBytes: weights.length,
    board: allocate(4 * BOARD_WORDS),
    weights: allocate(weights.length),
    helpers: Array.from({ length: threads - 1 }, thread),
    contexts: Array.from({ length: contexts }, context),
    pages: Math.ceil(end / PAGE_BYTES),
  };
}

function createMemory(plan, weights, shared) {
  let memory;
  try {
    memory = new WebAssembly.Memory({ initial: plan.pages, maximum: plan.pages, shared });
  } catch (cause) {
    const mebibytes = Math.ceil((plan.pages * PAGE_BYTES) / 2 ** 20);
    throw new TenonError(`cannot allocate the ${mebibytes} MiB that the model needs`, { cause });
  }
  new Uint8Array(memory.buffer).set(weights, plan.weights);
  return memory;
}

// Threads

// The board is where a run posts a step for the helpers. These are its words.
const [LEFT, UNFINISHED, FAILED, TILES, KERNEL, ARGUMENTS, OWNED, BOARD_WORDS] = Array(8).keys();

/** A helper looks this often for the next step, some tenths of a millisecond, before it sleeps. */
const SPINS = 50000;

/** One thread's instance of the code, with its own stack and scratch. */
class Thread {
  static async start(setup) {
    const thread = new this(setup);
    const env = { memory: setup.memory, launch: (...call) => thread.launch(...call) };
    thread.exports = (await WebAssembly.instantiate(setup.module, { env })).exports;
    thread.exports.__stack_pointer.value = setup.place.stack;
    return thread;
  }

  constructor(setup) {
    Object.assign(this, setup);
    this.board = new Int32Array(this.memory.buffer, this.plan.board, BOARD_WORDS);
  }

  call(kernel, parameters, begin, end) {
    const tileLoop = this.exports.__indirect_function_table.get(kernel);
    return tileLoop(parameters, begin, end, this.place.scratch);
  }

  /** Takes tiles, in ever smaller shares, until none is left. A step lasts until all are done. */
  takeTiles() {
    const { board } = this;
    for (let left; (left = Atomics.load(board, LEFT)) > 0; ) {
      const count = Math.ceil(left / (2 * this.plan.threads));
      if (Atomics.compareExchange(board, LEFT, left, left - count) !== left) continue;
      const begin = board[TILES] - left;
      let status = 1;
      try {
        status = this.call(board[KERNEL], board[ARGUMENTS], begin, begin + count);
      } finally {
        Atomics.or(board, FAILED, status);
        Atomics.sub(board, UNFINISHED, count);
      }
    }
  }

  /** Waits in JavaScript: a loop in WebAssembly would keep its thread in the baseline tier. */
  help() {
    for (;;) {
      this.takeTiles();
      let spins = SPINS;
      while (spins > 0 && Atomics.load(this.board, LEFT) === 0) --spins;
      if (spins === 0) Atomics.wait(this.board, LEFT, 0);
    }
  }
}

/** Their results are only ever data, never an index that a later step trusts. */
const SKIMMED_KINDS = ["attention", "conv", "depthwise", "matmul", "pool"];

/** A thread that has an arena, and runs the model. */
class Runner extends Thread {
  /** While warming up, the steps of the variant. */
  #skimmed;

  /** The `launch` of runtime/ModuleAbi.h. A run that finds the helpers busy does its own work. */
  launch(host, step, kernel, parameters, tiles) {
    const { board } = this;
    if (SKIMMED_KINDS.includes(this.#skimmed?.[step].kind))
      tiles = Math.min(tiles, this.plan.threads);
    if (tiles === 1 || this.plan.threads === 1 || Atomics.exchange(board, OWNED, 1))
      return this.call(kernel, parameters, 0, tiles);
    board[FAILED] = 0;
    board[KERNEL] = kernel;
    board[ARGUMENTS] = parameters;
    board[TILES] = board[UNFINISHED] = tiles;
    Atomics.store(board, LEFT, tiles);
    Atomics.notify(board, LEFT);
    this.takeTiles();
    // A page's main thread may not sleep, and the last tiles are under way.
    while (Atomics.load(board, UNFINISHED) > 0);
    const status = board[FAILED];
    Atomics.store(board, OWNED, 0);
    return status;
  }

  view(port, address) {
    return new ARRAYS[port.dtype](this.memory.buffer, address, countOf(port.shape));
  }

  /** Runs on the inputs that are in memory. Gives 0, or 1 + the step that failed. */
  enter(variant) {
    const { inputs, outputs, pointers, arena, scratch } = this.place;
    new Uint32Array(this.memory.buffer, pointers).set([...inputs, ...outputs]);
    const tables = [pointers, pointers + 4 * inputs.length];
    const host = this.exports.tenon_host.value;
    return this.exports[variant.entry](...tables, this.plan.weights, arena, scratch, host);
  }

  /**
   * An engine optimises a function in the background, once it has run for a while. This runs a few
   * tiles of every kernel on zeros, again and again until they stop getting faster.
   */
  async warmUp() {
    new Uint8Array(this.memory.buffer, this.place.arena).fill(0, 0, this.plan.arenaBytes);
    const deadline = performance.now() + 1000;
    for (let best = Infinity, steady = 0; steady < 4 && performance.now() < deadline; ) {
      const start = performance.now();
      for (const variant of this.variants) {
        this.#skimmed = variant.kernels;
        this.enter(variant);
      }
      this.#skimmed = undefined;
      const elapsed = performance.now() - start;
      steady = elapsed < 0.95 * best ? 0 : steady + 1;
      best = Math.min(best, elapsed);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }

  run({ number, arrays }) {
    const variant = this.variants[number];
    variant.inputs.forEach((port, at) => this.view(port, this.place.inputs[at]).set(arrays[at]));
    const status = this.enter(variant);
    require(status === 0, () => {
      const { nodes, failure } = variant.kernels[status - 1];
      return `${nodes.length === 1 ? "node" : "nodes"} ${quoted(nodes)}: ${failure}`;
    });
    return variant.outputs.map((port, at) => this.view(port, this.place.outputs[at]).slice());
  }
}

// Workers

/** Asks a worker for one thing after another. It keeps Node alive only while it owes an answer. */
class Remote {
  #worker;
  #pending = [];
  #failure;

  /** `NodeWorker` is undefined in a browser. */
  constructor(NodeWorker) {
    const answered = ({ value, error }) => {
      const request = this.#pending.shift();
      if (error === undefined) request?.resolve(value);
      else request?.reject(new TenonError(error));
      if (this.#pending.length === 0) this.#worker.unref?.();
    };
    const failed = ({ message }) => this.end(`a worker failed: ${message ?? "it did not start"}`);
    const script = new URL(import.meta.url);
    if (NodeWorker) {
      this.#worker = new NodeWorker(script, { workerData: WORKER_NAME, execArgv: [] });
      this.#worker.on("message", answered).on("error", failed);
    } else {
      this.#worker = new Worker(script, { type: "module", name: WORKER_NAME });
      this.#worker.onmessage = (event) => answered(event.data);
      this.#worker.onerror = failed;
    }
  }

  ask(request, transfer = []) {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#worker.postMessage(request, transfer);
      this.#worker.ref?.();
      this.#pending.push({ resolve, reject });
    });
  }

  end(reason) {
    this.#failure ??= new TenonError(reason);
    this.#worker.terminate();
    for (const { reject } of this.#pending.splice(0)) reject(this.#failure);
  }
}

/** The other end of a `Remote`. */
function serve(port) {
  let runner;
  async function answer({ helper, setup, weights, job }) {
    if (helper) {
      const thread = await Thread.start(helper);
      port.postMessage({});
      thread.help();
    }
    if (setup) {
      setup.memory ??= createMemory(setup.plan, weights, false);
      runner = await Runner.start(setup);
    }
    const value = runner.run(job);
    const buffers = value.map((array) => array.buffer);
    port.postMessage({ value }, buffers);
  }
  let queue = Promise.resolve();
  port.onmessage = ({ data }) => {
    queue = queue.then(() => answer(data)).catch((e) => port.postMessage({ error: e.message }));
  };
}

if (IN_NODE)
  builtIn("worker_threads").then((own) => own.workerData === WORKER_NAME && serve(own.parentPort));
else if (globalThis.WorkerGlobalScope && globalThis.name === WORKER_NAME) serve(globalThis);

// Inputs

const quoted = (names) => names.map((name) => `'${name}'`).join(", ");

function inOrder(ports, inputs) {
  const names = ports.map((port) => port.name);
  const given = Object.keys(ArrayBuffer.isView(inputs) ? {} : (inputs ?? {}));
  const isList = Array.isArray(inputs);
  require(
    given.length === names.length && (isList || names.every((name) => given.includes(name))),
    () =>
      `the model takes an object or a list with the inputs ${quoted(names)}, ` +
      `but got ${isList ? given.length : quoted(given) || "none"}`,
  );
  return isList ? inputs : names.map((name) => inputs[name]);
}

/** Checks the inputs, and finds their variant. */
function jobOf(variants, inputs) {
  const ports = variants[0].inputs;
  const tensors = inOrder(ports, inputs).map((input) => (input?.data ? input : { data: input }));
  ports.forEach(({ name, dtype }, at) => {
    const found = Object.prototype.toString.call(tensors[at].data).slice(8, -1);
    const wanted = ARRAYS[dtype].name;
    require(found === wanted, () => `input '${name}' is ${dtype}: give a ${wanted}, not ${found}`);
  });

  const fits = ({ shape }, at) =>
    tensors[at].data.length === countOf(shape) && `${tensors[at].shape ?? shape}` === `${shape}`;
  const fitting = variants.filter((variant) => variant.inputs.every(fits));
  require(fitting.length > 0, () => {
    const sizeOf = ({ data, shape }) => `${data.length} elements${shape ? ` as [${shape}]` : ""}`;
    const given = ports.map(({ name }, at) => `'${name}' with ${sizeOf(tensors[at])}`);
    const compiled = variants.map((v) => v.inputs.map((p) => `'${p.name}' [${p.shape}]`).join(", "));
    return `got ${given.join(", ")}, but the model was compiled for ${compiled.join("; or ")}`;
  });
  require(
    fitting.length === 1 || tensors.every((tensor) => tensor.shape),
    () => "several variants have inputs of these lengths; give each input as {data, shape}",
  );
  return { number: variants.indexOf(fitting[0]), arrays: tensors.map((tensor) => tensor.data) };
}

// The model

class Model {
  #setup;
  #NodeWorker;
  #runner;
  #remoteRunner;
  #remotes = [];

  static async start(setup, warmUp) {
    const model = new Model();
    const { variants, plan } = setup;
    model.variants = variants.map(({ inputs, outputs }) => ({ inputs, outputs }));
    Object.assign(model, model.variants[0], { threads: plan.threads });
    model.#setup = setup;
    model.#NodeWorker = IN_NODE ? (await builtIn("worker_threads")).Worker : undefined;
    try {
      const helpers = plan.helpers.map((place) => ({ ...setup, variants: [], place }));
      await Promise.all(helpers.map((helper) => model.#addRemote().ask({ helper })));
      model.#runner = await Runner.start({ ...setup, place: plan.contexts[0] });
      if (warmUp) await model.#runner.warmUp();
    } catch (error) {
      model.close();
      throw error;
    }
    return model;
  }

  run(inputs) {
    const job = this.#jobOf(inputs);
    return this.#named(job, this.#runner.run(job));
  }

  async runAsync(inputs) {
    const job = this.#jobOf(inputs);
    // A view would take its whole buffer along, or share it.
    job.arrays = job.arrays.map((array, at) => new ARRAYS[this.inputs[at].dtype](array));
    const request = { job, ...(this.#remoteRunner ? {} : this.#remoteSetup()) };
    const copies = request.weights ? [...job.arrays, request.weights] : job.arrays;
    this.#remoteRunner ??= this.#addRemote();
    const buffers = copies.map((array) => array.buffer);
    return this.#named(job, await this.#remoteRunner.ask(request, buffers));
  }

  close() {
    for (const remote of this.#remotes) remote.end("the model was closed");
    this.#setup = this.#runner = undefined;
  }

  #addRemote() {
    this.#remotes.push(new Remote(this.#NodeWorker));
    return this.#remotes.at(-1);
  }

  /** Where memory cannot be shared, the worker gets a copy of the weights. */
  #remoteSetup() {
    const { memory, ...rest } = this.#setup;
    const setup = { ...rest, place: rest.plan.contexts.at(-1) };
    if (canShareMemory()) return { setup: { ...setup, memory } };
    const { weights, weightBytes } = rest.plan;
    return { setup, weights: new Uint8Array(memory.buffer, weights, weightBytes).slice() };
  }

  #jobOf(inputs) {
    require(this.#runner, () => "the model was closed");
    return jobOf(this.variants, inputs);
  }

  #named({ number }, arrays) {
    const entry = ({ name, shape }, at) => [name, { data: arrays[at], shape: [...shape] }];
    return Object.fromEntries(this.variants[number].outputs.map(entry));
  }
}

const canShareMemory = () => IN_NODE || globalThis.crossOriginIsolated === true;

async function countCores() {
  return IN_NODE ? (await builtIn("os")).availableParallelism() : navigator.hardwareConcurrency;
}

export async function load(source, { threads, warmUp = true } = {}) {
  require(
    threads === undefined || (Number.isInteger(threads) && threads >= 1 && threads <= 1024),
    () => `threads must be a whole number from 1 to 1024, not ${threads}`,
  );
  const file = parse(await read(source));
  const shared = canShareMemory();
  threads = shared ? (threads ?? Math.min(file.manifest.threads, await countCores())) : 1;
  const plan = planMemory(declareMemory(file.code, shared), file, threads, shared ? 2 : 1);
  const module = await compile(file.code, file.manifest);
  const memory = createMemory(plan, file.weights, shared);
  const setup = { module, memory, plan, variants: file.manifest.variants };
  return Model.start(setup, warmUp);
}
