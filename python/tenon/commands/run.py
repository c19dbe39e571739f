"""Run a module on arrays from files."""

from argparse import ArgumentParser, Namespace

import numpy as np

from tenon.commands import arguments
from tenon.commands.report import Report
from tenon.reports.text import format_shape, format_table
from tenon.tensors.arrays import write_arrays


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_module(parser)
    arguments.add_inputs(parser, default="")
    parser.add_argument("-o", "--output", metavar="FILE", help="save the outputs as a .npz file")


def run(options: Namespace) -> Report:
    module = arguments.module(options)
    outputs = module._run_as_model(arguments.inputs(options, module) or {}).items()
    if options.output:
        write_arrays(options.output, outputs)
    rows = [
        (name, array.dtype, format_shape(array.shape), _beginning(array.ravel()))
        for name, array in outputs
    ]
    fields = [
        {"name": name, "dtype": array.dtype.name, "shape": array.shape} for name, array in outputs
    ]
    return Report(
        format_table(["output", "type", "shape", "values"], rows),
        {"output": options.output, "outputs": fields},
    )


def _beginning(values: np.ndarray, count: int = 5) -> str:
    return " ".join(map(str, values[:count])) + (" ..." if len(values) > count else "")
