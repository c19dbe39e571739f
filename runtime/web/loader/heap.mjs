// Memory for sizes that only a run knows.
import { TenonError } from "./errors.mjs";

export const PAGE_BYTES = 65536;

export const aligned = (bytes) => Math.ceil(bytes / 128) * 128;

function carveOut(stretches, bytes) {
  const stretch = stretches.find(({ start, end }) => end - start >= bytes);
  if (stretch) return { start: stretch.start, end: (stretch.start += bytes) };
}

/** Adds `added` to a list of stretches, and joins those that meet. */
function joined(stretches, added) {
  const result = [];
  for (const { start, end } of [...stretches, added].sort((a, b) => a.start - b.start)) {
    if (result.at(-1)?.end === start) result.at(-1).end = end;
    else if (start < end) result.push({ start, end });
  }
  return result;
}

/**
 * The pages that one runner has added to the memory. Growing is atomic, so runners on different
 * threads need no lock. A runner has two heaps: one that each run clears, and one for states.
 */
export class Heap {
  #memory;
  #owned = [];
  #free = [];
  #foreign = [];

  constructor(memory) {
    this.#memory = memory;
  }

  clear() {
    this.#free = this.#owned.map((stretch) => ({ ...stretch }));
  }

  /** Gives `{start, end}`. */
  allocate(bytes) {
    bytes = aligned(Math.max(bytes, 1));
    for (;;) {
      const block = carveOut(this.#free, bytes);
      if (block) return block;
      const last = this.#free.at(-1);
      const atEnd = last?.end === this.#memory.buffer.byteLength ? last.end - last.start : 0;
      this.#grow(Math.ceil((bytes - atEnd) / PAGE_BYTES));
    }
  }

  /** A block of another runner's heap is set aside, since only that one may hand it out again. */
  release(block) {
    if (this.#owned.some(({ start, end }) => start <= block.start && block.end <= end))
      this.#free = joined(this.#free, block);
    else if (block.start < block.end) this.#foreign.push(block);
  }

  /** Gives the blocks that were set aside, for their own heap to release. */
  takeForeign() {
    return this.#foreign.splice(0);
  }

  #grow(pages) {
    let start;
    try {
      start = this.#memory.grow(pages) * PAGE_BYTES;
    } catch (cause) {
      const mebibytes = Math.ceil((pages * PAGE_BYTES) / 2 ** 20);
      const reason = `the run needs ${mebibytes} MiB more, which WebAssembly's memory cannot hold`;
      throw new TenonError(`the sizes are too large: ${reason}`, { cause });
    }
    const added = { start, end: start + pages * PAGE_BYTES };
    this.#owned = joined(this.#owned, added);
    this.release(added);
  }
}
