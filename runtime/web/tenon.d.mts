/** float16 and bfloat16 travel as their bits in a Uint16Array, and bool in a Uint8Array. */
export type Elements =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array;

/** Row-major. */
export interface Tensor {
  data: Elements;
  shape: readonly number[];
}

/** An input or an output. `dtype` is NumPy's name for its elements. */
export interface Port {
  readonly name: string;
  readonly dtype: string;
  /** It has a name, or a formula of names, where it is open. */
  readonly shape: readonly (number | string)[];
}

/** One set of sizes that the model was compiled for. */
export interface Variant {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** The inputs that stay in a `State` between runs. */
  readonly state: readonly Port[];
}

/** By name, or in the model's order. Shapes may be left out if lengths decide them. */
export type Inputs = Readonly<Record<string, Tensor | Elements>> | readonly (Tensor | Elements)[];

/** By name. Each run gives new arrays. */
export type Outputs = Record<string, Tensor>;

export interface LoadOptions {
  /** Counting the caller. By default, as many as it was compiled for, if the machine has them. */
  threads?: number;
  /** Whether loading waits for the engine to optimise the kernels. True by default. */
  warmUp?: boolean;
  /** Each run draws other random numbers. With a seed, the runs are the same after each load. */
  seed?: number | bigint;
}

/** What a model keeps between runs. One run at a time may use it, and one that fails leaves it be. */
export interface State {
  /** The extent of the axis that grows, or 0 if none does. */
  readonly length: number;

  /** These two copy a tensor, which has the name of the model's input. */
  get(name: string): Tensor;
  set(name: string, tensor: Tensor): void;
  copy(): State;
  /** Makes it as a new one, but for the tensors that no run changes. */
  reset(): void;
  /** Cuts each tensor that grows back to `length`. */
  truncate(length: number): void;
  /** Frees its memory now, and not when it is collected. */
  close(): void;
}

export interface RunOptions {
  /** For a model that has state. Without shared memory, `runAsync` then runs on this thread. */
  state?: State;
  /** Runs with the same seed draw the same random numbers. */
  seed?: number | bigint;
}

export interface AsyncRunOptions extends RunOptions {
  /** Ends the run before its next step, and rejects it with the signal's reason. */
  signal?: AbortSignal;
}

/** Its `inputs` and `outputs` are the first variant's. */
export interface Model extends Variant {
  readonly variants: readonly Variant[];
  /** 1 in a page that is not cross-origin isolated, whatever was asked for. */
  readonly threads: number;

  /** Its tensors are those given, and otherwise zeros, or empty along an axis that grows. */
  newState(tensors?: Readonly<Record<string, Tensor>>): State;
  /** Runs on this thread, with the help of the workers. */
  run(inputs: Inputs, options?: RunOptions): Outputs;
  /** Copies the inputs, and runs on a worker. Runs finish in the order of their calls. */
  runAsync(inputs: Inputs, options?: AsyncRunOptions): Promise<Outputs>;
  /** Ends the workers, and rejects the runs that are pending. */
  close(): void;
}

/** A string is a URL in a browser, and a path in Node unless it starts like a URL. */
export type Source = string | URL | Response | ArrayBuffer | ArrayBufferView;

/** Loads what `tenon compile --target wasm32` wrote. */
export function load(source: Source, options?: LoadOptions): Promise<Model>;

/** A module, an option or an input is at fault, and the message says how. */
export class TenonError extends Error {}
