// Runs a model whose sizes are open. Its program asks for its outputs and its working memory.
import { aligned, Heap } from "./heap.mjs";
import { StateRun } from "./state.mjs";
import { ARRAYS, bytesOf, countOf, inputsOf } from "./tensors.mjs";
import { Runner } from "./threads.mjs";

/** Of the `TenonMemory` of runtime/ModuleAbi.h: where `failed` starts, its length, and the size. */
const [FAILED_OFFSET, FAILED_NUMBERS, SERVICE_BYTES] = [16, 3, 44];

export class OpenRunner extends Runner {
  #heap = new Heap(this.memory);
  stateHeap = new Heap(this.memory);
  // Of the run that is under way.
  #state;
  #variant;
  #outputs;
  #arenas;
  #services;
  #error;

  /** An exception must not pass through the program, so these give it null, and keep the error. */
  serve(name, ...values) {
    try {
      return this[name](...values);
    } catch (error) {
      this.#error = error;
      return 0;
    }
  }

  #shapeAt(extents, { shape }) {
    return Array.from(new BigInt64Array(this.memory.buffer, extents >>> 0, shape.length), Number);
  }

  update(index, extents, begin, end) {
    const at = index - this.#variant.outputs.length;
    const shape = this.#shapeAt(extents, this.#variant.state[at]);
    return this.#state.update(at, shape, Number(begin), Number(end));
  }

  output(index, extents) {
    const { outputs, state } = this.#variant;
    const at = index - outputs.length;
    if (at >= 0) return this.#state.replace(at, this.#shapeAt(extents, state[at]));
    const port = { dtype: outputs[index].dtype, shape: this.#shapeAt(extents, outputs[index]) };
    const address = this.#heap.allocate(bytesOf(port)).start;
    this.#outputs[index] = { port, address };
    return address;
  }

  reserve(arena, bytes, kept) {
    const old = this.#arenas.get(arena) ?? { start: 0, end: 0 };
    const room = old.end - old.start;
    if (room > 0 && bytes <= room) return old.start;
    // Doubling keeps the copies of a value that grows in a loop linear in its size.
    const block = this.#heap.allocate(Math.max(Number(bytes), 2 * room));
    new Uint8Array(this.memory.buffer).copyWithin(block.start, old.start, old.start + Number(kept));
    this.#heap.release(old);
    this.#arenas.set(arena, block);
    return block.start;
  }

  reserve_scratch(bytes) {
    this.scratchStride = Math.max(this.scratchStride, aligned(Number(bytes)));
    return (this.scratch = this.reserve("scratch", this.scratchStride * this.plan.threads, 0));
  }

  /** Copies a typed array to the heap, and gives its address. */
  #store(array, Kind = array.constructor) {
    const { start } = this.#heap.allocate(array.byteLength);
    new Kind(this.memory.buffer, start, array.length).set(array);
    return start;
  }

  /** Its program has no place of its own for inputs, so a job always has its arrays. */
  enter({ number, arrays, shapes }) {
    this.#variant = this.variants[number];
    this.#heap.clear();
    [this.#outputs, this.#arenas, this.#error, this.scratchStride] = [[], new Map(), undefined, 0];

    const ports = inputsOf(this.#variant);
    const table = (addresses) => this.#store(Uint32Array.from(addresses));
    const addresses = arrays.map((array, at) => this.#store(array, ARRAYS[ports[at].dtype]));
    // The state comes after the inputs, and before the seed.
    const [state, allShapes] = [this.#state?.old ?? [], [...shapes]];
    addresses.splice(this.#variant.inputs.length, 0, ...state.map(({ block }) => block.start));
    allShapes.splice(this.#variant.inputs.length, 0, ...state.map(({ shape }) => shape));
    const inputs = table(addresses);
    const extents = table(allShapes.map((shape) => this.#store(BigInt64Array.from(shape, BigInt))));
    // Two runners may fail at once, so each has its own copy.
    this.#services = this.#heap.allocate(SERVICE_BYTES).start;
    const original = this.exports.tenon_memory.value;
    new Uint8Array(this.memory.buffer).copyWithin(this.#services, original, original + SERVICE_BYTES);

    const [weights, host] = [this.plan.weights, this.exports.tenon_host.value];
    return this.callEntry(this.#variant, [inputs, 0, weights, 0, 0, host, extents, this.#services]);
  }

  /**
   * With a job's `state`, this also gives its next tensors. Its `released` are blocks of this
   * runner's that states have given up on another thread.
   */
  run(job) {
    if (!job.state) return super.run(job);
    for (const block of job.released ?? []) this.stateHeap.release(block);
    const { state: ports } = this.variants[job.number];
    this.#state = new StateRun(ports, job.state, job.shapes, this.memory, this.stateHeap);
    try {
      return { ...super.run(job), state: this.#state.commit() };
    } catch (error) {
      this.#state.rollBack();
      throw error;
    }
  }

  /** Zeros for inputs need not agree with a state, so a model that has one warms up as it runs. */
  async warmUp() {
    if (!this.variants[0].state) await super.warmUp();
  }

  warmingJob(number) {
    const ports = inputsOf(this.variants[number]);
    const shapes = ports.map((port) => port.typical_shape ?? port.shape);
    const arrays = ports.map(({ dtype }, at) => new ARRAYS[dtype](countOf(shapes[at])));
    return { number, arrays, shapes };
  }

  describeFailure(variant, status) {
    if (this.#error) return this.#error.message;
    const check = variant.checks?.[status - 1 - variant.kernels.length];
    if (!check) return super.describeFailure(variant, status);
    const failed = this.#services + FAILED_OFFSET;
    const [value, low, high] = new BigInt64Array(this.memory.buffer, failed, FAILED_NUMBERS);
    const fields = { "{value}": value, "{low}": low, "{high}": high, "{{": "{" };
    return check.message.replace(/\{\{|\{(value|low|high)\}/g, (field) => `${fields[field]}`);
  }

  placesOfOutputs() {
    return this.#outputs;
  }
}

export const startRunner = (setup) => (setup.isOpen ? OpenRunner : Runner).start(setup);
