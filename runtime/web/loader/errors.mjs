// How the loader reports bad input.

export class TenonError extends Error {
  name = "TenonError";
}

export function require(holds, message) {
  if (!holds) throw new TenonError(message());
}

export const quoted = (names) => names.map((name) => `'${name}'`).join(", ");
