// Lays out the one memory that all of a model's threads use.
import { TenonError } from "./errors.mjs";
import { bytesOf } from "./tensors.mjs";
import { BOARD_WORDS, CALL_WORDS } from "./threads.mjs";

const PAGE_BYTES = 65536;
const STACK_BYTES = 65536;

/** Gives everything its address. The memory never grows, so views of it stay valid. */
export function planMemory(firstPage, { weights, manifest: { variants } }, threads, contexts) {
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
    call: allocate(4 * CALL_WORDS),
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

export function createMemory(plan, weights, shared) {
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
