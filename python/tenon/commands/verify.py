"""Check a module's outputs against ONNX Runtime's.

An output may be off by ATOL plus RTOL times its largest magnitude. Without RTOL, a model that
quantises its activations is also allowed what their rounding explains. If an output is off by more,
this compiles parts of the model to name the first node that differs, and exits with status 1.
"""

from argparse import ArgumentParser, Namespace

import tenon
from tenon.commands import arguments
from tenon.commands.report import Report
from tenon.module import Module
from tenon.tensors.arrays import Arrays


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file")
    arguments.add_module(parser)
    arguments.add_inputs(parser)
    arguments.add_run_sizes(parser)
    parser.add_argument(
        "--rtol",
        type=float,
        help="default: 1e-4 for float32, 1e-2 for float16, 5e-2 for bfloat16, 0 for integers",
    )
    parser.add_argument("--atol", type=float, default=0.0, help="default: 0")
    parser.add_argument(
        "--reference", metavar="FILE", help="a .npz file of outputs to use as the expected ones"
    )
    parser.add_argument(
        "--no-locate", action="store_true", help="do not look for the first node that differs"
    )


def _inputs_and_context(options: Namespace, module: Module) -> tuple[Arrays | None, int | None]:
    """Of a seeded state that grows, only the length: `verify` makes a more lifelike one."""
    inputs = arguments.sized_inputs(options, module)
    names = {tensor.name for tensor in module.state}
    if inputs is None or not names.isdisjoint(arguments.inputs(options, module) or {}):
        return inputs, None
    for tensor in module.state:
        if tensor.growing_axis is not None and tensor.name in inputs:
            passed = {name: array for name, array in inputs.items() if name not in names}
            return passed, inputs[tensor.name].shape[tensor.growing_axis]
    return inputs, None


def run(options: Namespace) -> Report:
    module = arguments.module(options)
    inputs, context = _inputs_and_context(options, module)
    result = tenon.verify(
        options.model,
        module,
        inputs=inputs,
        context=context,
        reference=options.reference,
        rtol=options.rtol,
        atol=options.atol,
        locate=not options.no_locate,
    )
    return Report(str(result), result.to_json(), result.passed)
