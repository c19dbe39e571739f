// What differs between Node and browsers.

export const IN_NODE = Boolean(globalThis.process?.versions?.node);

export const builtIn = (name) =>
  import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);

export const canShareMemory = () => IN_NODE || globalThis.crossOriginIsolated === true;

export async function countCores() {
  return IN_NODE ? (await builtIn("os")).availableParallelism() : navigator.hardwareConcurrency;
}
