"""`tenon.Module`, a compiled model, and `tenon.load`."""

import json
import os
from collections.abc import Mapping
from typing import Any

import tenon.future  # noqa: F401  (run_async needs it, and must not import it: see process.py)
from tenon import _runtime
from tenon.checks import check_amount, check_count
from tenon.deploy.web import write_loader_beside
from tenon.errors import InputError
from tenon.files import FilePath, replacing
from tenon.manifest import Kernel, Port, StateTensor, Variant
from tenon.profile import Profile
from tenon.reports.text import counted, quoted
from tenon.state import State
from tenon.tensors.arrays import Array, Arrays, by_name
from tenon.tensors.contexts import complete_at
from tenon.timing import Timing
from tenon.tuning.use import RecordUse


class Module(_runtime.Module):
    """Comes from `tenon.compile` or `tenon.load`. Any number of threads may run it at once.

    `inputs`, `outputs`, `state` and `kernels` describe the first of its `variants`.
    """

    record_use: RecordUse | None = None  # set by `tenon.compile`, if it was given records

    # Not `functools.cached_property`: before Python 3.12 it has a lock, which a fork can inherit.
    _cached_manifest: dict[str, Any] | None = None
    _cached_variants: list[Variant] | None = None

    @property
    def manifest(self) -> dict[str, Any]:
        """All that the module says about itself."""
        if self._cached_manifest is None:
            self._cached_manifest = json.loads(self._manifest())
        return self._cached_manifest

    @property
    def variants(self) -> list[Variant]:
        if self._cached_variants is None:
            listed = self.manifest["variants"]
            self._cached_variants = [Variant.from_json(listed[at]) for at in self._variants()]
        return self._cached_variants

    @property
    def inputs(self) -> list[Port]:
        return self.variants[0].inputs

    @property
    def outputs(self) -> list[Port]:
        return self.variants[0].outputs

    @property
    def state(self) -> list[StateTensor]:
        return self.variants[0].state

    @property
    def kernels(self) -> list[Kernel]:
        return self.variants[0].kernels

    def new_state(self, arrays: Mapping[str, Any] | State | None = None) -> State:
        """A state for `run`, with copies of `arrays`, by the names of the model's inputs.

        Its other tensors are zeros, or empty along an axis that grows.
        """
        state = State(self, [tensor.name for tensor in self.state])
        if arrays is not None:
            state.update(arrays)
        return state

    def save(self, path: FilePath) -> None:
        """Writes the module to `path`, which is replaced whole or not at all, and keeps its mode.

        A WebAssembly module gets its loader beside it: tenon.mjs, and the types in tenon.d.mts.
        """
        with replacing(os.fsdecode(path)) as file:
            self._write(file.fileno(), os.fsencode(path))
        if self.manifest["target"].get("arch") == "wasm32":
            write_loader_beside(path)

    def sample_inputs(
        self, inputs: Arrays | None = None, dims: Mapping[str, int] | None = None, context: int = 0
    ) -> dict[str, Array]:
        """Seeded inputs that are valid for the model. Any given are kept, and pick the variant.

        An open dimension has the size that those or `dims` give it, or else its typical one. The
        inputs suit a state of the length `context`.
        """
        return self._sample(inputs, dims, context, with_state=False)

    def benchmark(
        self,
        min_time: float = 0.2,
        inputs: Arrays | None = None,
        min_samples: int = 5,
        *,
        state: State | None = None,
        context: int | None = None,
    ) -> Timing:
        """Times runs for at least `min_time` seconds, after warming up.

        Each starts from `state`, which stays as it is, or from a seeded one of length `context`.
        """
        seconds = check_amount("min_time", min_time)
        samples = check_count("min_samples", min_samples, least=1)
        arrays, state = self._to_measure(inputs, state, context)
        return Timing(*self._benchmark(arrays, seconds, min_samples=samples, state=state))

    def profile(
        self,
        min_time: float = 0.2,
        inputs: Arrays | None = None,
        *,
        state: State | None = None,
        context: int | None = None,
    ) -> Profile:
        """Measures where a run spends its time, as `benchmark` runs it. It prints as a table."""
        check_amount("min_time", min_time)
        arrays, state = self._to_measure(inputs, state, context)
        return Profile.from_json(self._profile(arrays, min_time, state))

    def _sample(
        self,
        inputs: Arrays | None,
        dims: Mapping[str, int] | None = None,
        context: int | None = None,
        with_state: bool = True,
    ) -> dict[str, Array]:
        """As `sample_inputs`, but with the state's tensors too, as the model itself takes them."""
        given = {} if inputs is None else by_name(inputs, [port.name for port in self.inputs])
        sizes = {name: check_count(name, size, least=0) for name, size in (dims or {}).items()}
        variant = self._variant_for(given, sizes)
        for name, size in sizes.items():
            if name not in variant.open_dims and variant.dims.get(name) != size:
                raise InputError(
                    f"the module was not compiled for {name}={size}; its open dimensions are"
                    f" {quoted(list(variant.open_dims))}"
                )
        length = None if context is None else check_count("context", context)
        return complete_at(length, given, variant, sizes, with_state)

    def _split(self, arrays: Mapping[str, Array]) -> tuple[dict[str, Array], State | None]:
        """Takes the state's tensors out of `arrays`, into a new state if the module has one."""
        kept = {tensor.name: arrays[tensor.name] for tensor in self.state if tensor.name in arrays}
        passed = {name: array for name, array in arrays.items() if name not in kept}
        return passed, self.new_state(kept) if self.state else None

    def _run_as_model(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """Takes the state's tensors among the inputs, and gives their next values as outputs."""
        inputs, state = self._split(arrays)
        outputs = dict(self.run(inputs, state=state).items())
        if state is not None:
            outputs |= {tensor.output: state[tensor.name] for tensor in self.state if tensor.output}
        return outputs

    def _to_measure(
        self, inputs: Arrays | None, state: State | None, context: int | None
    ) -> tuple[dict[str, Array], State | None]:
        if state is None:
            return self._split(self._sample(inputs, context=context))
        if context is not None or not isinstance(state, State):
            raise InputError("give either a state from new_state() or a context length")
        names = [port.name for port in self.inputs]
        given = {} if inputs is None else by_name(inputs, names)
        if given.keys() >= set(names):
            return given, state
        held = {name: state[name] for name in state._keys_set()}  # they decide the batch size
        arrays = self.sample_inputs(held | given, context=state.length)
        return {name: arrays[name] for name in names} | given, state

    def _variant_for(self, given: Mapping[str, Array], sizes: Mapping[str, int]) -> Variant:
        """The first variant that fits. If none does, the first of all, and a run will say why."""
        for variant in self.variants:
            ports = [port for port in variant.inputs if port.name in given]
            if all(port.admits(given[port.name].shape) for port in ports) and all(
                variant.dims.get(name, size) == size or name in variant.open_dims
                for name, size in sizes.items()
            ):
                return variant
        return self.variants[0]

    def __repr__(self) -> str:
        def listed(ports: list[Port]) -> str:
            return ", ".join(
                f"{port.name}: {port.dtype}[{', '.join(map(str, port.shape))}]" for port in ports
            )

        state = f", with {counted(len(self.state), 'tensor')} of state" if self.state else ""
        return f"<tenon.Module ({listed(self.inputs)}) -> ({listed(self.outputs)}){state}>"


def load(
    path: FilePath | bytes,
    threads: int | None = None,
    device: str | None = None,
    *,
    seed: int | None = None,
) -> Module:
    """Opens a module's file, or its bytes. A module is native code: trust it as you do a library.

    `threads` defaults to as many as it was compiled for, if this process may use that many.
    `device` picks an OpenCL device: "gpu", "cpu", an index, or a part of its name.
    With a `seed`, a model that draws random numbers gives the same sequence of runs each time.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise InputError(f"a module is a path or bytes, not {type(path).__name__}")
    source = path if isinstance(path, bytes) else os.fspath(path)
    count = 0 if threads is None else check_count("threads", threads, least=1)
    return Module(source, count, "" if device is None else str(device), seed=seed)


def opened(module: Module | FilePath, threads: int | None, device: str | None) -> Module:
    """For the functions that take a module or its path."""
    if not isinstance(module, Module):
        return load(module, threads, device)
    if threads is None and device is None:
        return module
    return load(module._bytes(), threads, device)
