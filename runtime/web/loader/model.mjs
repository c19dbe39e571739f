// Loading, and the model that it gives.
import { require } from "./errors.mjs";
import { compile, declareMemory, parse, read } from "./file.mjs";
import { createMemory, planMemory } from "./memory.mjs";
import { builtIn, canShareMemory, countCores, IN_NODE } from "./platform.mjs";
import { ARRAYS, jobOf } from "./tensors.mjs";
import { Runner } from "./threads.mjs";
import { Remote } from "./workers.mjs";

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
    const request = { job, ...(this.#remoteRunner ? {} : this.#remoteSetup()) };
    this.#remoteRunner ??= this.#addRemote();
    if (canShareMemory() && this.#remoteRunner.isIdle) {
      this.#runner.writeInputs(job, this.#setup.plan.contexts.at(-1));
      job.arrays = [];
    }
    // A view would take its whole buffer along, or share it.
    job.arrays = job.arrays.map((array, at) => new ARRAYS[this.inputs[at].dtype](array));
    const copies = request.weights ? [...job.arrays, request.weights] : job.arrays;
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
  const setup = { version: file.version, module, memory, plan, variants: file.manifest.variants };
  return Model.start(setup, warmUp);
}
