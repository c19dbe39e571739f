// Lays out the one memory that all of a model's threads use.
import { TenonError } from "./errors.mjs";
import { aligned, PAGE_BYTES } from "./heap.mjs";
import { bytesOf, inputsOf } from "./tensors.mjs";
import { BOARD_WORDS, CALL_WORDS } from "./threads.mjs";

const MOST_PAGES = 65536;
const STACK_BYTES = 65536;

/** Gives an address to all that has a fixed size. Open sizes get theirs from a `Heap` above that. */
export function planMemory(firstPage, { weights, manifest, isOpen }, threads, contexts) {
  const { variants } = manifest;
  let end = firstPage * PAGE_BYTES;
  const allocate = (bytes) => {
    const start = end;
    end += aligned(bytes);
    return start;
  };
  const most = (measure) => (isOpen ? 0 : Math.max(...variants.map(measure)));
  const largest = (measure) => allocate(most(measure));
  const buffers = (portsOf) =>
    portsOf(variants[0]).map((_, index) => largest((variant) => bytesOf(portsOf(variant)[index])));
  const thread = (number) => ({ number, stack: allocate(STACK_BYTES) + STACK_BYTES });
  const scratchStride = aligned(most((variant) => variant.scratch_bytes));
  const arenaBytes = most((variant) => variant.arena_bytes);
  const context = () => ({
    ...thread(0),
    scratch: allocate(scratchStride * threads),
    arena: allocate(arenaBytes),
    inputs: buffers(inputsOf),
    outputs: buffers((variant) => variant.outputs),
    call: allocate(4 * CALL_WORDS),
    pointers: largest((variant) => 4 * (inputsOf(variant).length + variant.outputs.length)),
  });
  return {
    threads,
    arenaBytes,
    scratchStride,
    grows: isOpen,
    weightBytes: weights.length,
    board: allocate(4 * BOARD_WORDS),
    weights: allocate(weights.length),
    helpers: Array.from({ length: threads - 1 }, (_, at) => thread(at + 1)),
    contexts: Array.from({ length: contexts }, context),
    pages: Math.ceil(end / PAGE_BYTES),
  };
}

/** Some engines set aside the most that a memory may grow to, and refuse a large one. */
function allocateMemory(initial, maximum, shared) {
  try {
    return new WebAssembly.Memory({ initial, maximum, shared });
  } catch (cause) {
    if (maximum > initial) return allocateMemory(initial, Math.max(initial, maximum >> 1), shared);
    const mebibytes = Math.ceil((initial * PAGE_BYTES) / 2 ** 20);
    throw new TenonError(`cannot allocate the ${mebibytes} MiB that the model needs`, { cause });
  }
}

export function createMemory(plan, weights, shared) {
  const memory = allocateMemory(plan.pages, plan.grows ? MOST_PAGES : plan.pages, shared);
  new Uint8Array(memory.buffer).set(weights, plan.weights);
  return memory;
}
