// Runs a model whose sizes are open. Its program asks for its outputs and its working memory.
import { aligned, Heap } from "./heap.mjs";
import { ARRAYS, bytesOf, countOf, inputsOf } from "./tensors.mjs";
import { Runner } from "./threads.mjs";

/** The `TenonMemory` of runtime/ModuleAbi.h: four functions, then the numbers of a failed check. */
const [FUNCTION_BYTES, FAILED_NUMBERS] = [16, 3];

export class OpenRunner extends Runner {
  #heap = new Heap(this.memory);
  // Of the run that is under way.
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

  output(index, extents) {
    const { dtype, shape: declared } = this.#variant.outputs[index];
    const found = new BigInt64Array(this.memory.buffer, extents >>> 0, declared.length);
    const port = { dtype, shape: Array.from(found, Number) };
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
    const inputs = table(arrays.map((array, at) => this.#store(array, ARRAYS[ports[at].dtype])));
    const extents = table(shapes.map((shape) => this.#store(BigInt64Array.from(shape, BigInt))));
    // Two runners may fail at once, so each has its own copy.
    this.#services = this.#heap.allocate(FUNCTION_BYTES + 8 * FAILED_NUMBERS).start;
    const original = this.exports.tenon_memory.value;
    new Uint8Array(this.memory.buffer).copyWithin(this.#services, original, original + FUNCTION_BYTES);

    const [weights, host] = [this.plan.weights, this.exports.tenon_host.value];
    return this.callEntry(this.#variant, [inputs, 0, weights, 0, 0, host, extents, this.#services]);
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
    const failed = this.#services + FUNCTION_BYTES;
    const [value, low, high] = new BigInt64Array(this.memory.buffer, failed, FAILED_NUMBERS);
    const fields = { "{value}": value, "{low}": low, "{high}": high, "{{": "{" };
    return check.message.replace(/\{\{|\{(value|low|high)\}/g, (field) => `${fields[field]}`);
  }

  placesOfOutputs() {
    return this.#outputs;
  }
}

export const startRunner = (setup) => (setup.isOpen ? OpenRunner : Runner).start(setup);
