// Reads a module's file, and compiles its code.
import { require, TenonError } from "./errors.mjs";
import { builtIn, IN_NODE } from "./platform.mjs";

const NEWEST_FORMAT = 2;
const FEATURES = ["open_sizes", "random", "state"];
const MAGIC = 0x4e4f4e54;

export async function read(source) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  try {
    if (IN_NODE && !source.arrayBuffer && !/^(https?|data|blob):/.test(source)) {
      const { readFile } = await builtIn("fs/promises");
      return read(await readFile(/^file:/.test(source) ? new URL(source) : source));
    }
    const response = source.arrayBuffer ? source : await fetch(source);
    require(response.ok !== false, () => `the server answered ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    throw new TenonError(`cannot read ${source?.url ?? source}: ${cause.message}`, { cause });
  }
}

class Reader {
  constructor(bytes) {
    this.rest = bytes;
  }

  take(count) {
    require(count <= this.rest.length, () => "the module is damaged: it is truncated");
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  number() {
    const [byte] = this.take(1);
    return byte < 128 ? byte : byte - 128 + 128 * this.number();
  }

  sized() {
    return this.take(this.number());
  }

  name() {
    return String.fromCharCode(...this.sized().subarray(0, 64));
  }
}

/** Takes a module's file apart. The engine gets only `code`, so it never copies the weights. */
export function parse(file) {
  const isWasm = String.fromCharCode(...file.subarray(0, 4)) === "\0asm";
  require(isWasm, () => "this is not WebAssembly; make a module with tenon compile --target wasm32");
  const reader = new Reader(file.subarray(8));
  const custom = new Map();
  let code;
  while (reader.rest.length > 0) {
    const start = file.length - reader.rest.length;
    const id = reader.number();
    const section = new Reader(reader.sized());
    if (id !== 0) continue;
    const name = section.name();
    custom.set(name, section.rest);
    if (name === ".tenon.header") code = file.slice(0, start);
  }
  require(code, () => "this is WebAssembly, but not a Tenon module");

  const header = new DataView(new Reader(custom.get(".tenon.header")).take(8).slice().buffer);
  require(header.getUint32(0, true) === MAGIC, () => "the module is damaged: its header is wrong");
  const version = header.getUint32(4, true);
  require(
    version >= 1 && version <= NEWEST_FORMAT,
    () =>
      `the module has format version ${version}, ` +
      `but this tenon.mjs reads versions 1 to ${NEWEST_FORMAT}`,
  );
  const weights = custom.get(".tenon.weights");
  require(weights, () => "the module is damaged: it is truncated");
  const manifest = parseManifest(custom.get(".tenon.manifest"));
  const lacking = (manifest.requires ?? []).filter((feature) => !FEATURES.includes(feature));
  require(
    lacking.length === 0,
    () => `the module needs features that this tenon.mjs lacks: ${lacking.join(", ")}`,
  );
  const isOpen = manifest.requires?.includes("open_sizes") ?? false;
  return { version, code, weights, manifest, isOpen };
}

function parseManifest(bytes) {
  try {
    return JSON.parse(new TextDecoder().decode(bytes.slice()));
  } catch (cause) {
    throw new TenonError("the module is damaged: its manifest is not JSON", { cause });
  }
}

/**
 * Sets whether `code` imports a shared memory, and gives how many pages it uses itself. Kernels have
 * no atomic instruction, so this one bit is all that differs between the two kinds of memory.
 */
export function declareMemory(code, shared) {
  const [importSection, memoryKind, sharedBit] = [2, 2, 2];
  const sections = new Reader(code.subarray(8));
  while (sections.number() !== importSection) sections.sized();
  const imports = new Reader(sections.sized());
  for (imports.number(); ; imports.number()) {
    imports.name();
    imports.name();
    if (imports.number() !== memoryKind) continue;
    imports.take(1)[0] |= shared ? sharedBit : 0;
    return imports.number();
  }
}

export async function compile(code, manifest) {
  try {
    return await WebAssembly.compile(code);
  } catch (cause) {
    const needs = manifest.variants[0].features.join(", ");
    const reason = `the module is damaged, or this engine lacks one of ${needs}`;
    throw new TenonError(`${reason}: ${cause.message}`, { cause });
  }
}
