// Typed arrays for tensors, and the checks of a run's inputs.
import { quoted, require } from "./errors.mjs";

export const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

export const countOf = (shape) => shape.reduce((product, extent) => product * extent, 1);
export const bytesOf = (port) => countOf(port.shape) * ARRAYS[port.dtype].BYTES_PER_ELEMENT;

/** What a variant's program takes: one that draws random numbers also takes a seed. */
export const inputsOf = ({ inputs, seed_input }) =>
  seed_input ? [...inputs, { dtype: "uint64", shape: [2] }] : inputs;

const isNamed = (extent) => typeof extent === "string";

/** The port's shape for a bare array, whose length can decide one open extent. */
function inferShape({ shape }, { length }) {
  const known = countOf(shape.filter((extent) => !isNamed(extent)));
  return shape.map((extent) => (isNamed(extent) ? length / (known || 1) : extent));
}

export function admits(port, { data, shape = inferShape(port, data) }) {
  const suits = (extent, axis) =>
    isNamed(extent) ? Number.isSafeInteger(shape[axis]) && shape[axis] >= 0 : shape[axis] == extent;
  const hasShape = shape?.length === port.shape.length && port.shape.every(suits);
  return hasShape && countOf(Array.from(shape, Number)) === data.length;
}

function inOrder(ports, inputs) {
  const names = ports.map((port) => port.name);
  const given = Object.keys(ArrayBuffer.isView(inputs) ? {} : (inputs ?? {}));
  const isList = Array.isArray(inputs);
  require(
    given.length === names.length && (isList || names.every((name) => given.includes(name))),
    () =>
      `the model takes an object or a list with the inputs ${quoted(names)}, ` +
      `but got ${isList ? given.length : quoted(given) || "none"}`,
  );
  return isList ? inputs : names.map((name) => inputs[name]);
}

/** Names a few of the inputs that some variant does not take, and what a few variants want. */
function describeMisfit(variants, tensors, fits) {
  const few = (texts, separator) =>
    [...texts.slice(0, 4), ...(texts.length > 4 ? ["..."] : [])].join(separator);
  const wrong = [...tensors.keys()].filter((at) => variants.some((v) => !fits(v.inputs[at], at)));
  const sizeOf = ({ data, shape }) => `${data.length} elements${shape ? ` as [${shape}]` : ""}`;
  const given = wrong.map((at) => `'${variants[0].inputs[at].name}' with ${sizeOf(tensors[at])}`);
  const compiled = variants.map(({ inputs }) =>
    few(wrong.map((at) => `'${inputs[at].name}' [${inputs[at].shape}]`), ", "),
  );
  return `got ${few(given, ", ")}, but the model was compiled for ${few(compiled, "; or ")}`;
}

/** Checks the inputs, and finds their variant. */
export function jobOf(variants, inputs) {
  const ports = variants[0].inputs;
  const tensors = inOrder(ports, inputs).map((input) =>
    input?.data ? { data: input.data, shape: input.shape ?? undefined } : { data: input },
  );
  ports.forEach(({ name, dtype, shape }, at) => {
    const found = Object.prototype.toString.call(tensors[at].data).slice(8, -1);
    const wanted = ARRAYS[dtype].name;
    require(found === wanted, () => `input '${name}' is ${dtype}: give a ${wanted}, not ${found}`);
    require(
      tensors[at].shape || shape.filter(isNamed).length <= 1,
      () => `input '${name}' has several open dimensions, [${shape}]; give it as {data, shape}`,
    );
  });

  const fits = (port, at) => admits(port, tensors[at]);
  const fitting = variants.filter((variant) => variant.inputs.every(fits));
  require(fitting.length > 0, () => describeMisfit(variants, tensors, fits));
  require(
    fitting.length === 1 || tensors.every((tensor) => tensor.shape),
    () => "several variants have inputs of these lengths; give each input as {data, shape}",
  );
  const shapeOf = ({ data, shape }, at) => [...(shape ?? inferShape(fitting[0].inputs[at], data))];
  return {
    number: variants.indexOf(fitting[0]),
    arrays: tensors.map((tensor) => tensor.data),
    shapes: tensors.map(shapeOf),
  };
}
