"""`tenon.verify`: compares a module's outputs with a reference's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

import onnx

from tenon.checks import check_amount, listed_names
from tenon.compilation import Model, compile
from tenon.errors import InputError
from tenon.files import FilePath
from tenon.models.decoders import keep_last_positions, keep_whole_caches
from tenon.models.front_cut import start_at
from tenon.models.graph import copy_of, free_inputs, tensor_names
from tenon.models.onnx_files import read_model
from tenon.models.open_sizes import open_sizes
from tenon.models.reference import run_reference
from tenon.module import Module, opened
from tenon.options import Options, by_keyword, dim_variants
from tenon.pytorch import exported_as_onnx
from tenon.reports.text import quoted
from tenon.tensors.arrays import Array, Arrays, by_name
from tenon.tensors.differences import Tolerance
from tenon.verification.allowances import compare
from tenon.verification.cases import Case, given_case, seeded_cases
from tenon.verification.locating import Culprit, Search
from tenon.verification.origin import (
    activations_of,
    check_origin,
    options_like,
)
from tenon.verification.results import Check, Verification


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
    for float32, 1e-2 for float16, 5e-2 for bfloat16 and 0 for integers. A float32 output that the
    model or the module computes in half floats counts as of their type.

    `reference` holds expected outputs to use in place of ONNX Runtime's, or is a function from the
    inputs, in order, to those. Tensor expressions are otherwise compared with their plain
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
        module = opened(compile(model, **_sized_for(inputs, proto, options)), None, device)
    else:
        module = opened(module, options.get("threads"), device)
    module._check_weights()
    check_origin(module, proto.graph)
    tolerance = Tolerance(rtol, atol, module.manifest["target"].get("precision", "float32"))
    verifier = _Verifier(model, proto, module, reference, tolerance, options)

    is_seeded = inputs is None and context is None and (reference is None or callable(reference))
    checks: list[Check] = []
    for case in seeded_cases(module) if is_seeded else [given_case(module, inputs, context)]:
        checks += verifier.check(case)
        if locate and (failed := [check.name for check in checks if not check.passed]):
            return Verification(checks, *verifier.locate(case, failed))
    return Verification(checks)


@dataclass
class _Verifier:
    """Rewrites `model` as compiling did, so that it takes and gives what `module` does."""

    source: Model  # what to compile again: the caller's model, until `model` is cut
    model: onnx.ModelProto
    module: Module
    reference: Arrays | Callable[..., Arrays] | None
    tolerance: Tolerance
    options: Options

    def __post_init__(self) -> None:
        self._outputs = [port.name for port in self.module.outputs]
        inner = {name for node in self.model.graph.node for name in node.output}
        ports = [*self.module.inputs, *self.module.state]
        if front := [port.name for port in ports if port.name in inner]:
            start_at(self.model, front, self._outputs)
            self.source, self.options = self.model, self.options | Options(start_at=None)
        if shortened := [port.name for port in self.module.outputs if port.last_position]:
            keep_last_positions(self.model.graph, shortened)
            self.source = self.model
        if self.module.state:
            keep_whole_caches(self.model)
        self._activations = activations_of(self.module, self.model, self.options)

    def check(self, case: Case) -> list[Check]:
        feeds, fixed = self._feeds(case)
        try:
            actual = self.module._run_as_model({name: feeds[name] for name in feeds.keys() - fixed})
            expected = self._expected(feeds, list(actual))
        except InputError:
            if case.is_optional:
                return []
            raise
        found = compare(self.model, feeds, actual, expected, self.tolerance, self._activations)
        return [Check(**vars(each), dims=case.dims) for each in found]

    def locate(self, case: Case, failed: list[str]) -> tuple[Culprit | None, str]:
        feeds, fixed = self._feeds(case)
        options = options_like(self.module, feeds, fixed) | self.options
        options |= Options(activations=self._activations, state=None, last_position=None)
        return Search(self.source, self.model, feeds, self.tolerance, options).run(failed)

    def _feeds(self, case: Case) -> tuple[dict[str, Array], set[str]]:
        """The model's inputs, and the names of those that were fixed at compile time."""
        feeds = by_name(self.options.get("constants") or {}, []) | case.feeds
        own = {port.name for port in [*self.module.inputs, *self.module.state]}
        return feeds, (feeds.keys() - own) & tensor_names(self.model.graph)

    def _expected(self, feeds: dict[str, Array], names: list[str]) -> dict[str, Array]:
        if callable(self.reference):
            return self._given(self.reference(*(feeds[port.name] for port in self.module.inputs)))
        if self.reference is not None:
            return self._given(self.reference)
        return self._run_model(feeds, names)

    def _given(self, arrays: Arrays) -> dict[str, Array]:
        expected, names = by_name(arrays, self._outputs), self._outputs
        if expected.keys() != set(names):
            raise InputError(
                f"the reference holds {quoted(expected)}, but the outputs are {quoted(names)}"
            )
        return expected

    def _run_model(self, feeds: dict[str, Array], names: list[str]) -> dict[str, Array]:
        """A merged decoder gives an empty tensor for a cache that it leaves as it is."""
        expected = run_reference(self.model, feeds, names, self.options)
        for tensor in self.module.state:
            if tensor.output and tensor.growing_axis is None and expected[tensor.output].size == 0:
                expected[tensor.output] = feeds[tensor.name]
        return expected


def _sized_for(inputs: Arrays | None, model: onnx.ModelProto, options: Options) -> Options:
    """`options`, with the sizes that they leave open taken from `inputs`."""
    if inputs is None or options.get("state"):
        return options
    if tensors := listed_names("start_at", options.get("start_at")):
        model = copy_of(model)
        start_at(model, tensors, listed_names("outputs", options.get("outputs")))
    graph = model.graph
    shapes, constants = (dict(by_keyword(key, options)) for key in ("shapes", "constants"))
    arrays = by_name(inputs, [v.name for v in free_inputs(graph) if v.name not in constants])
    unsized = {name: arrays[name] for name in arrays.keys() - shapes.keys() - constants.keys()}
    variants = dim_variants(options.get("dims"))
    bound = {name for variant in variants for name in variant}
    found = open_sizes(graph, unsized, bound)
    # A sum such as "past + 1" follows from its terms, which may differ between variants.
    free = {
        name: size
        for name, size in found.dims.items()
        if bound.isdisjoint(term.strip() for term in name.split("+"))
    }
    dims = [variant | free for variant in variants or [{}]]
    return options | Options(dims=dims, shapes=shapes | found.shapes)
