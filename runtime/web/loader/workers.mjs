// Both ends of a worker. The loader is its own workers' script, so that a site has only one to serve.
import { TenonError } from "./errors.mjs";
import { createMemory } from "./memory.mjs";
import { startRunner } from "./open.mjs";
import { builtIn, IN_NODE } from "./platform.mjs";
import { Thread } from "./threads.mjs";

const WORKER_NAME = "tenon";

/** Asks a worker for one thing after another. It keeps Node alive only while it owes an answer. */
export class Remote {
  #worker;
  #pending = [];
  #failure;

  /** `NodeWorker` is undefined in a browser. */
  constructor(NodeWorker) {
    const answered = ({ value, error }) => {
      const request = this.#pending.shift();
      if (error === undefined) request?.resolve(value);
      else request?.reject(new TenonError(error));
      if (this.isIdle) this.#worker.unref?.();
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

  get isIdle() {
    return this.#pending.length === 0;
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
      runner = await startRunner(setup);
    }
    const value = runner.run(job);
    const buffers = value.outputs.map(({ data }) => data.buffer);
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
