"""`tenon.verify`: compares a module's outputs with a reference's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Unpack

import onnx

from tenon.checks import check_amount
from tenon.compilation import Model, compile
from tenon.errors import InputError
from tenon.files import FilePath
from tenon.models.block_products import allows_int8_activations
from tenon.models.decoders import keep_last_positions, keep_whole_caches
from tenon.models.front_cut import start_at
from tenon.models.graph import free_inputs, tensor_names
from tenon.models.onnx_files import read_model
from tenon.models.open_sizes import open_sizes
from tenon.models.reference import run_reference
from tenon.module import Module, opened
from tenon.options import ALGORITHMS, Activations, Dim, Options, Target, by_keyword, dim_variants
from tenon.pytorch import exported_as_onnx
from tenon.reports.text import format_shape, format_table, printable, quoted
from tenon.tensors.arrays import Array, Arrays, by_name
from tenon.tensors.differences import Tolerance
from tenon.verification.allowances import Allowed, compare
from tenon.verification.cases import given_case, seeded_cases
from tenon.verification.locating import Culprit, Search


@dataclass(frozen=True)
class Check(Allowed):
    """One output, of one variant."""

    dims: dict[str, int]


@dataclass(frozen=True)
class Verification:
    """True if every output matched. It prints as a table."""

    outputs: list[Check]
    first_difference: Culprit | None = None
    note: str = ""  # why no node could be named

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.outputs)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        rows = [
            (
                " ".join([check.name, *(f"{dim}={size}" for dim, size in check.dims.items())]),
                *(f"{value:.2e}" for value in (check.error, check.relative_error, check.allowed)),
                "ok" if check.passed else f"DIFFERS: {check.detail}",
            )
            for check in self.outputs
        ]
        lines = [format_table(["output", "largest error", "relative", "allowed", "result"], rows)]
        lines.append("The outputs match." if self.passed else "The outputs differ.")
        if self.first_difference or self.note:
            lines.append(printable(str(self.first_difference or self.note)))
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "outputs": [check.to_json() | {"passed": check.passed} for check in self.outputs],
            "first_difference": self.first_difference and vars(self.first_difference),
            "note": self.note,
        }


def verify(
    model: Model,
    module: Module | FilePath | None = None,
    *,
    inputs: Arrays | None = None,
    reference: Arrays | Callable[..., Arrays] | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    locate: bool = True,
    device: str | None = None,
    context: int | None = None,
    **options: Unpack[Options],
) -> Verification:
    """Runs `module` and ONNX Runtime on the same inputs, and compares their outputs.

    An output may be off by `atol` plus `rtol` times its largest magnitude. `rtol` defaults to 1e-4
    for float32, 1e-2 for float16 or a module of that precision, 5e-2 for bfloat16 and 0 for
    integers. `reference` holds expected outputs to use in place of ONNX Runtime's, or is a function
    from the inputs, in order, to those. Tensor expressions are otherwise compared with their plain
    lowering. Without `inputs`, every variant runs on seeded ones, at several of the sizes that it
    allows if they are open. A module with state starts from a seeded one, of the length `context`
    if that is given, and the one that it leaves is checked too.

    If the model quantises activations and `rtol` is not given, an output may also be off by one
    step of its own quantisation, or by three times as much as ONNX Runtime's own moves when the
    model's scales are changed by up to one part in 4096. If the module rounds the activations of
    block-quantised weights, it may be off by three times as much as that rounding moves ONNX
    Runtime's.

    If outputs differ, `locate` compiles parts of the model to find the first node that does.
    `options` are those of `compile`: for these parts, and for the module if none is given. Sizes
    that they and the model leave open are then taken from `inputs`.
    """
    rtol, atol = None if rtol is None else check_amount("rtol", rtol), check_amount("atol", atol)
    model, options = exported_as_onnx(model, options)
    proto = read_model(model)
    if module is None:
        sized = options
        if inputs is not None and not options.get("state"):
            sized = _sized_for(inputs, proto.graph, options)
        module = opened(compile(model, **sized), None, device)
    else:
        module = opened(module, options.get("threads"), device)
    tolerance = Tolerance(rtol, atol, module.manifest["target"].get("precision", "float32"))
    module._check_weights()
    _check_origin(module, proto.graph)
    names = [port.name for port in module.outputs]
    inner = {name for node in proto.graph.node for name in node.output}
    if front := [port.name for port in module.inputs if port.name in inner]:
        start_at(proto, front, names)
        model, options = proto, options | Options(start_at=None)
    if module.state:
        keep_whole_caches(proto.graph)
    given = None if reference is None or callable(reference) else _expected(reference, names)

    options = options | Options(activations=_activations_of(module, proto, options))
    checks: list[Check] = []
    is_seeded = inputs is None and given is None and context is None
    cases = seeded_cases(module) if is_seeded else [given_case(module, inputs, context)]
    for feeds, dims, is_optional in cases:
        feeds = by_name(options.get("constants") or {}, []) | feeds
        own = {port.name for port in [*module.inputs, *module.state]}
        fixed = (feeds.keys() - own) & tensor_names(proto.graph)
        try:
            actual = _run(module, {name: feeds[name] for name in feeds.keys() - fixed})
            if callable(reference):
                given = _expected(reference(*(feeds[port.name] for port in module.inputs)), names)
            expected = given or _run_reference(proto, module, feeds, list(actual), options)
            if not given and (shortened := _with_one_position(module, feeds, expected)):
                keep_last_positions(proto.graph, shortened)
                model, expected = proto, _run_reference(proto, module, feeds, list(actual), options)
        except InputError:
            if is_optional:
                continue
            raise
        for found in compare(proto, feeds, actual, expected, tolerance, options["activations"]):
            checks.append(Check(**vars(found), dims=dims))
        failed = [check.name for check in checks if not check.passed]
        if failed and locate:
            again = _options_like(module, feeds, fixed) | options
            again |= Options(state=None, last_position=None)
            return Verification(checks, *Search(model, proto, feeds, tolerance, again).run(failed))
    return Verification(checks)


def _activations_of(module: Module, model: onnx.ModelProto, options: Options) -> Activations:
    """What `module` multiplies its block-quantised weights by: "int8" if any is."""
    kernels = [kernel for variant in module.variants for kernel in variant.kernels]
    if schedules := [kernel.schedule for kernel in kernels if kernel.kind == "block_matmul"]:
        return "int8" if any(it.startswith("blocks_") for it in schedules) else "float32"
    # The plain lowering does not tell.
    return options.get("activations") or ("int8" if allows_int8_activations(model) else "float32")


def _with_one_position(
    module: Module, feeds: dict[str, Array], expected: dict[str, Array]
) -> list[str]:
    """The outputs that have several positions in the model, and always one in the variant."""
    return [
        port.name
        for port in module._variant_for(feeds, {}).outputs
        if port.shape[1:2] == (1,) and expected[port.name].shape[1:2] > (1,)
    ]


def _run(module: Module, feeds: dict[str, Array]) -> dict[str, Array]:
    """The outputs, and the state's next values under the model's names for them."""
    inputs, state = module._split(feeds)
    outputs = dict(module.run(inputs, state=state).items())
    if state is not None:
        outputs |= {tensor.output: state[tensor.name] for tensor in module.state if tensor.output}
    return outputs


def _run_reference(
    model: onnx.ModelProto,
    module: Module,
    feeds: dict[str, Array],
    names: list[str],
    options: Options,
) -> dict[str, Array]:
    """A placeholder for a tensor of the state stands for its old value."""
    expected = run_reference(model, feeds, names, options)
    for tensor in module.state:
        if tensor.output and tensor.growing_axis is None and expected[tensor.output].size == 0:
            expected[tensor.output] = feeds[tensor.name]
    return expected


def _sized_for(inputs: Arrays, graph: onnx.GraphProto, options: Options) -> Options:
    """`options`, with the sizes that they leave open taken from `inputs`."""
    shapes, constants = (dict(by_keyword(key, options)) for key in ("shapes", "constants"))
    arrays = by_name(inputs, [v.name for v in free_inputs(graph) if v.name not in constants])
    unsized = {name: arrays[name] for name in arrays.keys() - shapes.keys() - constants.keys()}
    variants = dim_variants(options.get("dims"))
    found = open_sizes(graph, unsized, bound={name for variant in variants for name in variant})
    dims = [variant | found.dims for variant in variants or [{}]]
    return options | Options(dims=dims, shapes=shapes | found.shapes)


def _check_origin(module: Module, graph: onnx.GraphProto) -> None:
    problem = "the module was not compiled from this model"
    ports = [*module.inputs, *module.outputs, *module.state]
    if foreign := {port.name for port in ports} - tensor_names(graph):
        raise InputError(f"{problem}, which has no {quoted(sorted(foreign))}")
    declared = {value.name: value.type.tensor_type.shape.dim for value in graph.input}
    for port in module.inputs:
        sizes = [dim.dim_value for dim in declared.get(port.name, ())]
        pairs = zip(sizes, port.shape, strict=False)
        clash = any(isinstance(own, int) and 0 < size != own for size, own in pairs)
        if sizes and (clash or len(sizes) != len(port.shape)):
            raise InputError(
                f"{problem}, whose input '{port.name}' cannot be {format_shape(port.shape)}"
            )


def _expected(reference: Arrays, names: list[str]) -> dict[str, Array]:
    expected = by_name(reference, names)
    if expected.keys() != set(names):
        raise InputError(
            f"the reference holds {quoted(expected)}, but the outputs are {quoted(names)}"
        )
    return expected


def _options_like(module: Module, feeds: dict[str, Array], fixed: set[str]) -> Options:
    """The options that `module` seems to have been compiled with, for the shapes of `feeds`."""
    variant = module._variant_for(feeds, {})
    used = {kernel.schedule.partition(" ")[0] for kernel in variant.kernels}
    target = module.manifest["target"]
    device = f"opencl:{target['prefers']}" if "prefers" in target else target["device"]
    return Options(
        target=Target(target["name"].split(","), device=device),
        precision=target.get("precision"),
        threads=module.manifest["threads"],
        shapes={
            port.name: [Dim() if isinstance(extent, str) else extent for extent in port.shape]
            for port in [*variant.inputs, *variant.state]
        },
        constants={name: feeds[name] for name in fixed},
        algorithms={name: name in used for name in ALGORITHMS},
    )
