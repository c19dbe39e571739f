// What a model keeps from one run to the next. Its tensors stay in the model's memory, each with its
// `outer_axis` outermost, so that a longer one starts with the bytes of a shorter one.
//
// A tensor is `{shape, block, spare}`, which is plain data, so that a worker can be told of it. Its
// shape is undefined while it is not set.
import { quoted, require } from "./errors.mjs";
import { admits, ARRAYS, bytesOf, countOf } from "./tensors.mjs";

const CLOSED = "the state was closed";
const NO_BLOCK = { start: 0, end: 0 };
/**
 * True for a tensor that the user sees. The others come last, and hold what a first run prepared
 * from the tensors that never change.
 */
export const isOwn = (port) => !port.prepared;
const roomOf = (block) => block.end - block.start;
const blocksOf = (tensors) => tensors.flatMap(({ block, spare }) => [block, spare]);

/** Copies bytes between row-major order and the state's own. */
function transpose(from, to, shape, axis, toState) {
  const sides = [countOf(shape.slice(0, axis)), shape[axis] ?? 1];
  const [rows, columns] = toState ? sides : sides.reverse();
  const run = from.length / rows / columns;
  for (let at = 0; run > 0 && at < rows * columns; ++at) {
    const place = (at % columns) * rows + Math.floor(at / columns);
    to.set(from.subarray(at * run, (at + 1) * run), place * run);
  }
}

function checkShape(port, shape) {
  require(
    admits(port, { data: { length: countOf(shape) }, shape }),
    () => `state '${port.name}' cannot have shape [${shape}]: it was compiled for [${port.shape}]`,
  );
}

/** With no `shapes` of inputs, a size that they would decide is 1. */
function initialShapeOf({ name, shape, initial_shape }, shapes) {
  require(initial_shape, () => `state '${name}' has no value yet; give it one of shape [${shape}]`);
  return initial_shape.map((it) => (typeof it === "number" ? it : (shapes?.[it.input][it.axis] ?? 1)));
}

/** The next tensors of one run, on the thread that does it. It loses nothing of the old ones. */
export class StateRun {
  #ports;
  #memory;
  #heap;
  #added = [];
  #saved = [];

  /** What `heap` gives outlasts the run. */
  constructor(ports, tensors, shapes, memory, heap) {
    [this.#ports, this.#memory, this.#heap] = [ports, memory, heap];
    try {
      this.old = tensors.map((tensor, at) => this.#zerosIfUnset(tensor, ports[at], shapes));
    } catch (error) {
      this.rollBack();
      throw error;
    }
    this.next = this.old.map((tensor) => ({ ...tensor }));
  }

  #zerosIfUnset(tensor, port, shapes) {
    const shape = tensor.shape ?? initialShapeOf(port, shapes);
    checkShape(port, shape);
    if (tensor.shape) return tensor;
    const bytes = bytesOf({ dtype: port.dtype, shape });
    const block = this.#withRoom(tensor.block, bytes, port);
    this.#bytes.fill(0, block.start, block.start + bytes);
    return { shape, block, spare: tensor.spare };
  }

  get #bytes() {
    return new Uint8Array(this.#memory.buffer);
  }

  /** Doubling keeps all copies together linear in the length. */
  #withRoom(block, bytes, { grows }) {
    if (roomOf(block) >= Math.max(bytes, 1)) return block;
    this.#added.push(this.#heap.allocate(grows ? 2 * bytes : bytes));
    return this.#added.at(-1);
  }

  #reshape(at, shape) {
    const port = this.#ports[at];
    checkShape(port, shape);
    this.next[at].shape = shape;
    return bytesOf({ dtype: port.dtype, shape });
  }

  /** These two are the `output` and the `update` of runtime/ModuleAbi.h. */
  replace(at, shape) {
    const { block, spare } = this.old[at];
    const room = this.#withRoom(spare, this.#reshape(at, shape), this.#ports[at]);
    return Object.assign(this.next[at], { block: room, spare: block }).block.start;
  }

  update(at, shape, begin, end) {
    const [port, old] = [this.#ports[at], this.old[at]];
    const oldBytes = bytesOf({ dtype: port.dtype, shape: old.shape });
    const block = this.#withRoom(old.block, this.#reshape(at, shape), port);
    const { start } = old.block;
    if (block !== old.block) this.#bytes.copyWithin(block.start, start, start + oldBytes);
    else if (begin < Math.min(end, oldBytes))
      this.#saved.push([this.#bytes.slice(start + begin, start + Math.min(end, oldBytes)), start + begin]);
    return (this.next[at].block = block).start;
  }

  /** Gives the next tensors. */
  commit() {
    const kept = blocksOf(this.next);
    for (const block of this.#added) if (!kept.includes(block)) this.#heap.release(block);
    return this.next;
  }

  rollBack() {
    for (const [bytes, address] of this.#saved) this.#bytes.set(bytes, address);
    for (const block of this.#added) this.#heap.release(block);
  }
}

/** Frees the memory of a state that was dropped without being closed. */
const dropped = new FinalizationRegistry((close) => close());

/** What only the model may do with a state. */
export let lockState;

export class State {
  #owner;
  #tensors;
  #close;
  #problem;

  static {
    /** Gives the tensors, and a function that ends the run with the next ones, if it has any. */
    lockState = (state, owner) => {
      require(state instanceof State && state.#owner === owner, () =>
        owner.ports.length > 0
          ? "each run needs a state from this model's newState()"
          : "the model has no state",
      );
      const tensors = state.#usable;
      state.#problem = "the state is in use by another run";
      const unlock = (next) => {
        state.#problem = undefined;
        if (next) state.#replace(next);
      };
      return { tensors, unlock };
    };
  }

  /** `owner` has the `ports` of the state, the `memory` and the `heap` for states. */
  constructor(owner) {
    const tensors = owner.ports.map(() => ({ block: NO_BLOCK, spare: NO_BLOCK }));
    [this.#owner, this.#tensors] = [owner, tensors];
    this.#close = State.#closer(owner.heap, tensors);
    dropped.register(this, this.#close);
  }

  static #closer(heap, tensors) {
    return () => blocksOf(tensors.splice(0)).forEach((block) => heap.release(block));
  }

  /** The tensors, unless the state is closed or in use. */
  get #usable() {
    require(!this.#problem, () => this.#problem);
    return this.#tensors;
  }

  #replace(next) {
    const kept = new Set(blocksOf(next).map((block) => block.start));
    for (const block of blocksOf(this.#tensors))
      if (roomOf(block) > 0 && !kept.has(block.start)) this.#owner.heap.release(block);
    this.#tensors.splice(0, Infinity, ...next);
  }

  #find(name) {
    const names = this.#owner.ports.filter(isOwn).map((port) => port.name);
    const at = names.indexOf(name);
    require(at >= 0, () => `the state has no tensor '${name}'; it has ${quoted(names)}`);
    return [this.#owner.ports[at], this.#usable[at], at];
  }

  #view({ dtype }, { block, shape }) {
    return new Uint8Array(this.#owner.memory.buffer, block.start, bytesOf({ dtype, shape }));
  }

  #allocate(at, shape) {
    const port = this.#owner.ports[at];
    const block = this.#owner.heap.allocate(bytesOf({ dtype: port.dtype, shape }));
    this.#replace(this.#tensors.map((it, other) => (other === at ? { ...it, shape, block } : it)));
    return this.#view(port, this.#tensors[at]);
  }

  get #growing() {
    const all = this.#usable.map(({ shape }, at) => ({ ...this.#owner.ports[at], sizes: shape }));
    return all.filter(({ grows, sizes }) => grows && sizes);
  }

  get length() {
    return Math.max(0, ...this.#growing.map(({ sizes, outer_axis }) => sizes[outer_axis]));
  }

  get(name) {
    const [port, tensor] = this.#find(name);
    const shape = [...(tensor.shape ?? initialShapeOf(port))];
    const data = new ARRAYS[port.dtype](countOf(shape));
    if (tensor.shape)
      transpose(this.#view(port, tensor), new Uint8Array(data.buffer), shape, port.outer_axis, false);
    return { data, shape };
  }

  set(name, tensor) {
    const [port, , at] = this.#find(name);
    const Kind = ARRAYS[port.dtype];
    require(
      tensor?.data instanceof Kind && tensor.shape && admits(port, tensor),
      () => `state '${name}' must be {data, shape}, with a ${Kind.name} of shape [${port.shape}]`,
    );
    const [{ data }, shape] = [tensor, Array.from(tensor.shape, Number)];
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    transpose(bytes, this.#allocate(at, shape), shape, port.outer_axis, true);
    if (!port.output) this.#unset(({ prepared }) => prepared);
  }

  copy() {
    const other = new State(this.#owner);
    this.#usable.forEach((tensor, at) => {
      if (tensor.shape)
        other.#allocate(at, [...tensor.shape]).set(this.#view(this.#owner.ports[at], tensor));
    });
    return other;
  }

  #unset(isMeant) {
    for (const [at, tensor] of this.#usable.entries())
      if (isMeant(this.#owner.ports[at])) tensor.shape = undefined;
  }

  reset() {
    this.#unset(({ output }) => output);
  }

  truncate(length) {
    require(
      this.#owner.ports.some((port) => port.grows),
      () => "no tensor of this state grows, so it cannot be cut back",
    );
    require(
      Number.isInteger(length) && length >= 0 && length <= this.length,
      () => `cannot cut the state back to ${length}: its length is ${this.length}`,
    );
    for (const { sizes, outer_axis } of this.#growing)
      sizes[outer_axis] = Math.min(sizes[outer_axis], length);
  }

  close() {
    if (this.#problem !== CLOSED && this.#usable) this.#close();
    this.#problem = CLOSED;
  }
}
