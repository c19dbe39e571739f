"""A graph as TorchDynamo captures it: its arguments, its results and its side effects."""

from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from tenon.errors import InputError


class Result:
    """The form of one result. A module's outputs are dense, and later views rely on the strides."""

    def __init__(self, example: Any) -> None:
        self._is_tensor = isinstance(example, torch.Tensor)
        self._order = _memory_order(example) if self._is_tensor else None

    def stored(self, value: Any) -> Any:
        """As the module is to give it."""
        return value.permute(self._order) if self._order else value

    def restore(self, stored: torch.Tensor) -> Any:
        if self._order:
            return stored.permute([self._order.index(axis) for axis in range(stored.dim())])
        return stored if self._is_tensor else stored.item()


class CapturedGraph:
    """Its arguments are tensors, weights among them, and the sizes that may vary between calls.

    Where Inductor's freezing is on, the graph holds its weights itself. These then count as further
    arguments, which `with_attributes` adds.
    """

    def __init__(self, graph: torch.fx.GraphModule, arguments: Sequence[Any]) -> None:
        """Raises `InputError` for a graph that does more than compute its results."""
        self.function = graph
        placeholders = graph.graph.find_nodes(op="placeholder")
        self.attributes = list(_attributes_of(graph))
        arguments = self.with_attributes(arguments)
        examples = [node.meta["example_value"] for node in placeholders]
        examples += arguments[len(placeholders) :]
        self.names = [node.name for node in placeholders]
        self.names += [name.replace(".", "_") for name in self.attributes]
        results = [node.meta["example_value"] for node in graph.graph.output_node().args[0]]
        _check_modes(graph)
        _check_tensors(_tensors(examples), _tensors(results))

        self.open_axes = {
            position: [axis for axis, size in enumerate(example.shape) if _is_open(size)]
            for position, example in enumerate(examples)
            if isinstance(example, torch.Tensor)
        }
        """For the position of each tensor among the arguments."""
        self.weights = [
            position
            for position, axes in self.open_axes.items()
            if position >= len(placeholders) or (_is_weight(arguments[position]) and not axes)
        ]
        self.size_sources = {
            position: _source_of(node, examples)
            for position, node in enumerate(placeholders)
            if position not in self.open_axes and node.users
        }
        """For the position of each size that is used, a tensor's position and its axis."""
        self.results = [Result(example) for example in results]

    def with_attributes(self, arguments: Sequence[Any]) -> list[Any]:
        return [*arguments, *(attrgetter(name)(self.function) for name in self.attributes)]

    def call(self, arguments: Sequence[Any]) -> Any:
        """With other tensors in place of the attributes too."""
        count = len(arguments) - len(self.attributes)
        attributes = dict(zip(self.attributes, arguments[count:], strict=True))
        return torch.func.functional_call(
            self.function, attributes, tuple(arguments[:count]), tie_weights=False
        )

    def export(
        self, arguments: Sequence[Any], frozen: Collection[int]
    ) -> torch.export.ExportedProgram:
        """Takes the tensors that are not `frozen`, and gives each result in its memory's order."""
        module = _Frozen(self, arguments, frozen)
        inputs = [arguments[position].detach().clone() for position in module.inputs]
        shapes = [dict.fromkeys(self.open_axes[it], torch.export.Dim.AUTO) for it in module.inputs]
        return torch.export.export(module.eval(), (inputs,), dynamic_shapes=(shapes,), strict=False)


class _Frozen(torch.nn.Module):  # type: ignore[misc]
    def __init__(
        self, graph: CapturedGraph, arguments: Sequence[Any], frozen: Collection[int]
    ) -> None:
        super().__init__()
        self.graph = graph
        self.inputs = [position for position in graph.open_axes if position not in frozen]
        self.names = {position: graph.names[position] for position in frozen}
        for position, name in self.names.items():
            # A copy, since the exporter lends each weight to NumPy.
            self.register_buffer(name, arguments[position].detach().clone())

    def forward(self, inputs: list[torch.Tensor]) -> tuple[Any, ...]:
        given = dict(zip(self.inputs, inputs, strict=True))
        given |= {position: getattr(self, name) for position, name in self.names.items()}
        for position, (tensor, axis) in self.graph.size_sources.items():
            given[position] = given[tensor].shape[axis]
        results = self.graph.call([given.get(it) for it in range(len(self.graph.names))])
        return tuple(form.stored(it) for form, it in zip(self.graph.results, results, strict=True))


def _attributes_of(graph: torch.fx.GraphModule) -> Iterator[str]:
    """The names of the tensors that it holds, or that its layers do."""
    for named in (graph.named_parameters, graph.named_buffers):
        yield from (name for name, _ in named(remove_duplicate=False))


def _tensors(values: Sequence[Any]) -> list[torch.Tensor]:
    return [value for value in values if isinstance(value, torch.Tensor)]


def _is_open(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and bool(size.node.expr.free_symbols)


def _hint(size: Any) -> int:
    """The value at the first call. Asking a symbolic size for it would tie the graph to it."""
    return int(size.node.hint or 0) if isinstance(size, torch.SymInt) else int(size)


def _is_weight(tensor: torch.Tensor) -> bool:
    """A parameter, a buffer, or another tensor that a module keeps."""
    is_kept = getattr(tensor, "_dynamo_static_input_type", None) is not None
    return is_kept or isinstance(tensor, torch.nn.Parameter)


def _source_of(node: torch.fx.Node, examples: Sequence[Any]) -> tuple[int, int]:
    wanted = node.meta["example_value"]
    for position, example in enumerate(examples):
        for axis, size in enumerate(getattr(example, "shape", ())):
            if _is_open(size) and _is_open(wanted) and size.node.expr == wanted.node.expr:
                return position, axis
    raise InputError("it takes a number that changes between calls, and is no tensor's size")


def _memory_order(result: torch.Tensor) -> list[int] | None:
    """The axes from the outermost on, unless that is their own order."""
    axes = [axis for axis in range(result.dim()) if _hint(result.shape[axis]) != 1]
    strides = {axis: _hint(result.stride(axis)) for axis in axes}
    order = sorted(axes, key=lambda axis: -strides[axis])
    if order == axes or 0 in strides.values():
        return None
    return [axis for axis in range(result.dim()) if axis not in axes] + order


def _check_modes(graph: torch.fx.GraphModule) -> None:
    if torch.is_autocast_enabled("cpu"):
        raise InputError("it runs under autocast")
    switches = graph.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    if switches and switches[-1].args[0] != torch.is_grad_enabled():
        raise InputError("it turns gradients on or off for what follows it")


def _check_tensors(inputs: Sequence[torch.Tensor], results: Sequence[torch.Tensor]) -> None:
    for tensor in (*inputs, *results):
        if tensor.device.type != "cpu" or tensor.layout != torch.strided:
            raise InputError("it has a tensor that is not a dense one on the CPU")
    sharing: dict[StorageWeakRef, list[torch.Tensor]] = {}
    for result in results:
        sharing.setdefault(StorageWeakRef(result.untyped_storage()), []).append(result)
    if any(result.requires_grad for result in results):
        raise InputError("it needs gradients; for inference, call it under torch.no_grad()")
    if any(StorageWeakRef(tensor.untyped_storage()) in sharing for tensor in inputs):
        raise InputError("it returns an input, or a view of one")
    if any(len(views) > 1 and _overlap(views) for views in sharing.values()):
        raise InputError("it returns several views of the same elements")


def _overlap(views: Sequence[torch.Tensor]) -> bool:
    """Whether they have more elements than their storage does, as parts of one tensor have not."""
    held = _hint(views[0].untyped_storage().nbytes())
    return bool(sum(_hint(view.numel()) * view.element_size() for view in views) > held)
