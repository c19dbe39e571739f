"""`torch.compile(model, backend="tenon")`. PyTorch finds `compile_graph` by its entry point."""

import logging
import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tenon.compilation import compile
from tenon.errors import InputError
from tenon.native_options import native_options
from tenon.options import Options
from tenon.pytorch.captured import CapturedGraph
from tenon.pytorch.onnx_export import cause_of, quietly
from tenon.pytorch.weights import Watch, watch_of
from tenon.tensors.arrays import Array

# A weight is no longer frozen once it has changed this often, each time within this many calls.
_MOST_CHANGES, _FEW_CALLS = 3, 20

_logger = logging.getLogger("tenon")


def compile_graph(
    graph: torch.fx.GraphModule,
    arguments: Sequence[Any],
    options: Options | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are the keywords of `tenon.compile`. `mode` is Inductor's, and is ignored."""
    options = {"threads": torch.get_num_threads(), **(options or {})}
    native_options(options)  # A bad option is an error, and no reason to leave the graph.
    try:
        return _CompiledGraph(CapturedGraph(graph, arguments), options)
    except InputError as refusal:
        _warn(refusal)
        forward: Callable[..., Any] = graph.forward
        return forward


def _warn(refusal: Exception) -> None:
    warnings.warn(f"Tenon leaves a graph to PyTorch: {cause_of(refusal)}", stacklevel=2)


class _Build:
    """A module for one set of values of the frozen weights."""

    def __init__(
        self,
        graph: CapturedGraph,
        arguments: Sequence[Any],
        watches: Mapping[int, Watch],
        options: Options,
    ) -> None:
        with quietly():
            program = graph.export(arguments, frozen=watches.keys())
        self.module = compile(program, **options)
        if "random" in self.module.manifest["requires"]:
            raise InputError("it draws random numbers, which would not follow PyTorch's seed")
        free = [position for position in graph.open_axes if position not in watches]
        positions = dict(zip(program.graph_signature.user_inputs, free, strict=True))
        self._inputs = {port.name: positions[port.name] for port in self.module.inputs}
        self._outputs = [port.name for port in self.module.outputs]
        self._results = graph.results
        self.calls = 0
        self._frozen = {at: (weakref.ref(watch), watch.digest) for at, watch in watches.items()}
        _logger.info("compiled a graph, with %d weights frozen: %r", len(watches), self.module)

    def outdated_weights(self) -> list[int]:
        """Those that have changed, or are gone."""
        return [
            position
            for position, (watch, digest) in self._frozen.items()
            if getattr(watch(), "digest", None) != digest
        ]

    def __call__(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        self.calls += 1
        inputs = {name: arguments[position].detach() for name, position in self._inputs.items()}
        outputs = self.module.run(inputs)
        return tuple(
            result.restore(_as_tensor(outputs[name]))
            for name, result in zip(self._outputs, self._results, strict=True)
        )


def _as_tensor(array: Array) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class _CompiledGraph:
    """Compiles at the first call, and again for each other set of weights.

    PyTorch calls one graph for all the instances of a class, with their weights as arguments.
    """

    def __init__(self, graph: CapturedGraph, options: Options) -> None:
        self._graph, self._options = graph, options
        self._freezable = graph.weights
        self._builds: dict[tuple[Any, ...], _Build] = {}
        self._changes = Counter[int]()
        self._is_refused = False
        self._lock = threading.RLock()

    def __call__(self, *arguments: Any) -> Any:
        everything = self._graph.with_attributes(arguments)
        with self._lock:
            build = self._build_for(everything)
        if build:
            try:
                return build(everything)
            except InputError as refusal:
                # For bad data, such as an index out of range, PyTorch now raises its own error.
                results = self._graph.function(*arguments)
                self._refuse(refusal)
                return results
        return self._graph.function(*arguments)

    def _build_for(self, arguments: Sequence[Any]) -> _Build | None:
        if self._is_refused:
            return None
        watches = {position: watch_of(arguments[position]) for position in self._freezable}
        watches = {position: watch for position, watch in watches.items() if watch.digest}
        key = tuple((at, it.digest, arguments[at].storage_offset()) for at, it in watches.items())
        if key not in self._builds:
            if self._drop_outdated_builds():
                return self._build_for(arguments)
            try:
                self._builds[key] = _Build(self._graph, arguments, watches, self._options)
            except Exception as refusal:  # PyTorch's exporters raise errors of many kinds.
                self._refuse(refusal)
        return self._builds.get(key)

    def _drop_outdated_builds(self) -> bool:
        """Returns whether there were any."""
        count = len(self._builds)
        for key, build in list(self._builds.items()):
            if outdated := build.outdated_weights():
                self._changes.update(outdated if build.calls < _FEW_CALLS else ())
                del self._builds[key]
        self._freezable = [it for it in self._freezable if self._changes[it] < _MOST_CHANGES]
        return len(self._builds) < count

    def _refuse(self, refusal: Exception) -> None:
        self._is_refused = True
        self._builds.clear()
        _warn(refusal)
