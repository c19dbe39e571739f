// Runs steps, with their tasks shared among threads.
import { quoted, require } from "./errors.mjs";
import { ARRAYS, countOf, inputsOf } from "./tensors.mjs";

// The board is where a run posts a step for the helpers. These are its words. LEFT counts the tasks
// that no thread has taken, STRIDE is that of the threads' scratch, and OWNED is the board's lock.
const [LEFT, UNFINISHED, FAILED, TASKS, KERNEL, ARGUMENTS, SCRATCH, STRIDE, OWNED] = Array(9).keys();
export const BOARD_WORDS = OWNED + 1;

/** The fields of the `TenonCall` of runtime/ModuleAbi.h. */
export const CALL_WORDS = 11;

/** A helper looks this often for the next step, some tenths of a millisecond, before it sleeps. */
const SPINS = 50000;

/** One thread's instance of the code, with its own stack. */
export class Thread {
  static async start(setup) {
    const thread = new this(setup);
    const env = { memory: setup.memory, launch: (...call) => thread.launch(...call) };
    for (const name of ["output", "reserve", "reserve_scratch", "update"])
      env[name] = (_, ...values) => thread.serve(name, ...values);
    thread.exports = (await WebAssembly.instantiate(setup.module, { env })).exports;
    thread.exports.__stack_pointer.value = setup.place.stack;
    return thread;
  }

  constructor(setup) {
    Object.assign(this, setup);
    this.board = new Int32Array(this.memory.buffer, this.plan.board, BOARD_WORDS);
  }

  call(kernel, parameters, begin, end, scratch) {
    const taskLoop = this.exports.__indirect_function_table.get(kernel);
    return taskLoop(parameters, begin, end, scratch);
  }

  /** Takes tasks, in ever smaller shares, until none is left. A step lasts until all are done. */
  takeTasks() {
    const { board } = this;
    for (let left; (left = Atomics.load(board, LEFT)) > 0; ) {
      const count = Math.ceil(left / (2 * this.plan.threads));
      if (Atomics.compareExchange(board, LEFT, left, left - count) !== left) continue;
      const begin = board[TASKS] - left;
      const scratch = board[SCRATCH] + this.place.number * board[STRIDE];
      let status = 1;
      try {
        status = this.call(board[KERNEL], board[ARGUMENTS], begin, begin + count, scratch);
      } finally {
        Atomics.or(board, FAILED, status);
        Atomics.sub(board, UNFINISHED, count);
      }
    }
  }

  /** Waits in JavaScript: a loop in WebAssembly would keep its thread in the baseline tier. */
  help() {
    for (;;) {
      this.takeTasks();
      let spins = SPINS;
      while (spins > 0 && Atomics.load(this.board, LEFT) === 0) --spins;
      if (spins === 0) Atomics.wait(this.board, LEFT, 0);
    }
  }
}

/** Warming up runs only a few tasks of these, since no later step uses their results as indices. */
const SHORTENED_KINDS = ["attention", "conv", "depthwise", "matmul", "pool"];

/** A thread that has an arena, and runs the model. */
export class Runner extends Thread {
  /** While warming up, the steps of the variant. */
  #warmingSteps;
  /** A word that another thread sets to end the run, if any can. */
  #aborted;

  /** The scratch of all threads, which the run owns. */
  scratch = this.place.scratch;
  scratchStride = this.plan.scratchStride;

  /** The `launch` of runtime/ModuleAbi.h. A run that finds the helpers busy does its own work. */
  launch(host, step, kernel, parameters, tasks) {
    const { board } = this;
    if (this.#isAborted) return 1;
    if (SHORTENED_KINDS.includes(this.#warmingSteps?.[step].kind))
      tasks = Math.min(tasks, this.plan.threads);
    if (tasks <= 1 || this.plan.threads === 1 || Atomics.exchange(board, OWNED, 1))
      return this.call(kernel, parameters, 0, tasks, this.scratch);
    board[FAILED] = 0;
    board[KERNEL] = kernel;
    board[ARGUMENTS] = parameters;
    board[SCRATCH] = this.scratch;
    board[STRIDE] = this.scratchStride;
    board[TASKS] = board[UNFINISHED] = tasks;
    Atomics.store(board, LEFT, tasks);
    Atomics.notify(board, LEFT);
    this.takeTasks();
    // A page's main thread may not sleep, and the last tasks are under way.
    while (Atomics.load(board, UNFINISHED) > 0);
    const status = board[FAILED];
    Atomics.store(board, OWNED, 0);
    return status;
  }

  view(port, address) {
    return new ARRAYS[port.dtype](this.memory.buffer, address, countOf(port.shape));
  }

  get #isAborted() {
    return this.#aborted !== undefined && Atomics.load(this.#aborted, 0) !== 0;
  }

  /** `fields` are those of a `TenonCall` after its size. Any that are left out are null. */
  callEntry({ entry }, fields) {
    if (this.version === 1) return this.exports[entry](...fields);
    const { call } = this.place;
    new Uint32Array(this.memory.buffer, call, CALL_WORDS).set([4 * CALL_WORDS, ...fields]);
    return this.exports[entry](call);
  }

  /** Gives the entry point's status. A job has no arrays if its inputs are in place already. */
  enter(job) {
    const { inputs, outputs, pointers, arena } = this.place;
    this.writeInputs(job, this.place);
    new Uint32Array(this.memory.buffer, pointers).set([...inputs, ...outputs]);
    const tables = [pointers, pointers + 4 * inputs.length];
    const fields = [...tables, this.plan.weights, arena, this.scratch, this.exports.tenon_host.value];
    return this.callEntry(this.variants[job.number], fields);
  }

  warmingJob(number) {
    return { number, arrays: [] };
  }

  /**
   * An engine optimises a function in the background, once it has run for a while. This runs a few
   * tasks of every kernel on zeros, again and again until they stop getting faster.
   */
  async warmUp() {
    // Zeros could make a loop endless, or a size absurd.
    if (this.variants.some((variant) => variant.control_flow)) return;
    new Uint8Array(this.memory.buffer, this.place.arena).fill(0, 0, this.plan.arenaBytes);
    const deadline = performance.now() + 1000;
    for (let mark = Infinity, steady = 0; steady < 4 && performance.now() < deadline; ) {
      const start = performance.now();
      for (const [number, variant] of this.variants.entries()) {
        this.#warmingSteps = variant.kernels;
        this.enter(this.warmingJob(number));
      }
      this.#warmingSteps = undefined;
      const elapsed = performance.now() - start;
      // The mark stays until it is clearly beaten, so that small gains add up.
      if (elapsed < 0.95 * mark) [mark, steady] = [elapsed, 0];
      else ++steady;
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }

  writeInputs({ number, arrays }, place) {
    const ports = inputsOf(this.variants[number]);
    arrays.forEach((array, at) => this.view(ports[at], place.inputs[at]).set(array));
  }

  describeFailure(variant, status) {
    const { nodes, failure } = variant.kernels[status - 1];
    return `${nodes.length === 1 ? "node" : "nodes"} ${quoted(nodes)}: ${failure}`;
  }

  placesOfOutputs(variant) {
    return variant.outputs.map((port, at) => ({ port, address: this.place.outputs[at] }));
  }

  /** Gives `outputs`, which has `{data, shape}` for each. */
  run(job) {
    const variant = this.variants[job.number];
    this.#aborted = job.aborted;
    const status = this.enter(job);
    require(!this.#isAborted, () => "the run was cancelled");
    require(status === 0, () => this.describeFailure(variant, status));
    const outputs = this.placesOfOutputs(variant).map(({ port, address }) => ({
      data: this.view(port, address).slice(),
      shape: [...port.shape],
    }));
    return { outputs };
  }
}
