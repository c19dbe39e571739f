// Loading, and the model that it gives.
import { require } from "./errors.mjs";
import { compile, declareMemory, parse, read } from "./file.mjs";
import { createMemory, planMemory } from "./memory.mjs";
import { startRunner } from "./open.mjs";
import { builtIn, canShareMemory, countCores, IN_NODE } from "./platform.mjs";
import { isOwn, lockState, State } from "./state.mjs";
import { ARRAYS, inputsOf, jobOf } from "./tensors.mjs";
import { Remote } from "./workers.mjs";

function checkSeed(seed) {
  const isWhole = typeof seed === "bigint" || Number.isSafeInteger(seed);
  require(
    seed === undefined || (isWhole && seed >= 0 && seed < 2n ** 64n),
    () => `seed must be a whole number from 0 to 2**64 - 1, not ${seed}`,
  );
}

const anySeed = () => Math.floor(Math.random() * 2 ** 53);

class Model {
  #setup;
  #NodeWorker;
  #runner;
  #remoteRunner;
  #remotes = [];
  #seed;
  #stateOwner;
  #runs = 0;

  static async start(setup, warmUp, seed) {
    const model = new Model();
    const { variants, plan } = setup;
    model.variants = variants.map(({ inputs, outputs, state = [] }) => ({
      inputs,
      outputs,
      state: state.filter(isOwn),
    }));
    Object.assign(model, model.variants[0], { threads: plan.threads });
    model.#setup = setup;
    model.#seed = seed;
    model.#NodeWorker = IN_NODE ? (await builtIn("worker_threads")).Worker : undefined;
    try {
      const helpers = plan.helpers.map((place) => ({ ...setup, variants: [], place }));
      await Promise.all(helpers.map((helper) => model.#addRemote().ask({ helper })));
      model.#runner = await startRunner({ ...setup, place: plan.contexts[0] });
      const ports = variants[0].state ?? [];
      model.#stateOwner = { ports, memory: setup.memory, heap: model.#runner.stateHeap };
      if (warmUp) await model.#runner.warmUp();
    } catch (error) {
      model.close();
      throw error;
    }
    return model;
  }

  newState(tensors = {}) {
    require(this.state.length > 0, () => "the model has no state");
    const state = new State(this.#stateOwner);
    for (const [name, tensor] of Object.entries(tensors)) state.set(name, tensor);
    return state;
  }

  run(inputs, { seed, state } = {}) {
    const job = this.#jobOf(inputs, seed);
    const unlock = this.#lock(state, job);
    let result;
    try {
      return this.#named((result = this.#runner.run(job)));
    } finally {
      unlock?.(result?.state);
    }
  }

  async runAsync(inputs, { seed, signal, state } = {}) {
    signal?.throwIfAborted();
    // A worker with a memory of its own cannot reach the state.
    if (state && !canShareMemory()) return this.run(inputs, { seed, state });
    const job = this.#jobOf(inputs, seed);
    const unlock = this.#lock(state, job);
    let result;
    try {
      return this.#named((result = await this.#runRemotely(job, signal)));
    } finally {
      unlock?.(result?.state);
    }
  }

  /** Gives the job the state's tensors. */
  #lock(state, job) {
    if (!state && this.state.length === 0) return;
    const { tensors, unlock } = lockState(state, this.#stateOwner);
    job.state = tensors;
    return unlock;
  }

  async #runRemotely(job, signal) {
    const request = { job, ...(this.#remoteRunner ? {} : this.#remoteSetup()) };
    const remote = (this.#remoteRunner ??= this.#addRemote());
    if (job.state) job.released = this.#stateOwner.heap.takeForeign();
    if (canShareMemory() && remote.isIdle && !this.#setup.isOpen) {
      this.#runner.writeInputs(job, this.#setup.plan.contexts.at(-1));
      job.arrays = [];
    }
    // A view would take its whole buffer along, or share it.
    const ports = inputsOf(this.#setup.variants[job.number]);
    job.arrays = job.arrays.map((array, at) => new ARRAYS[ports[at].dtype](array));
    const copies = request.weights ? [...job.arrays, request.weights] : job.arrays;
    const buffers = copies.map((array) => array.buffer);

    if (signal && canShareMemory()) job.aborted = new Int32Array(new SharedArrayBuffer(4));
    const abort = () => (job.aborted ? Atomics.store(job.aborted, 0, 1) : this.#replace(remote));
    signal?.addEventListener("abort", abort);
    try {
      return await remote.ask(request, buffers);
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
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

  /** Without shared memory, nothing reaches a worker that is running, so it has to go. */
  #replace(remote) {
    remote.end("a run that was queued with this one was cancelled");
    this.#remotes = this.#remotes.filter((other) => other !== remote);
    if (this.#remoteRunner === remote) this.#remoteRunner = undefined;
  }

  #jobOf(inputs, seed) {
    require(this.#runner, () => "the model was closed");
    checkSeed(seed);
    const job = jobOf(this.variants, inputs);
    if (this.#setup.variants[job.number].seed_input) {
      const words = seed === undefined ? [this.#seed, this.#runs++] : [seed, 0];
      job.arrays.push(BigUint64Array.from(words, BigInt));
      job.shapes.push([words.length]);
    }
    return job;
  }

  #named({ outputs }) {
    return Object.fromEntries(this.outputs.map(({ name }, at) => [name, outputs[at]]));
  }
}

export async function load(source, { threads, warmUp = true, seed = anySeed() } = {}) {
  checkSeed(seed);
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
  const { version, isOpen, manifest } = file;
  const setup = { version, isOpen, module, memory, plan, variants: manifest.variants };
  return Model.start(setup, warmUp, seed);
}
