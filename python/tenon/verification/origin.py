"""Works out how a module was compiled: from which model, and with which options."""

import onnx

from tenon.errors import InputError
from tenon.models.block_products import allows_int8_activations
from tenon.models.graph import tensor_names
from tenon.module import Module
from tenon.options import ALGORITHMS, Activations, Dim, Options, Target
from tenon.reports.text import format_shape, quoted
from tenon.tensors.arrays import Array


def check_origin(module: Module, graph: onnx.GraphProto) -> None:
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


def activations_of(module: Module, model: onnx.ModelProto, options: Options) -> Activations:
    """What `module` multiplies its block-quantised weights by: "int8" if any is."""
    kernels = [kernel for variant in module.variants for kernel in variant.kernels]
    if schedules := [kernel.schedule for kernel in kernels if kernel.kind == "block_matmul"]:
        return "int8" if any(it.startswith("blocks_") for it in schedules) else "float32"
    # The plain lowering does not tell.
    return options.get("activations") or ("int8" if allows_int8_activations(model) else "float32")


def options_like(module: Module, feeds: dict[str, Array], fixed: set[str]) -> Options:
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
