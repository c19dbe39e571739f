"""Zero a model's weakest blocks of weights, to try out what sparsity would buy.

This prunes MatMul, Gemm and 1x1 Conv layers, and reports how far the outputs moved. To keep its
accuracy, a pruned model needs retraining.
"""

from argparse import ArgumentParser, Namespace

import tenon
from tenon.commands import arguments, compile_flags, values
from tenon.commands.overwriting import check_outputs
from tenon.commands.report import Report
from tenon.errors import InputError
from tenon.options import Size


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the pruned model")
    parser.add_argument(
        "--sparsity", type=float, default=0.9, help="the share of blocks to zero (default: 0.9)"
    )
    parser.add_argument(
        "--block",
        type=values.block,
        default=(1, 1),
        metavar="RxC",
        help="R output features by C input features (default: 1x1)",
    )
    for flag, effect in (("--include", "prune only"), ("--exclude", "leave dense")):
        arguments.add_list(
            parser, flag, metavar="PATTERN", help=f"{effect} the nodes or weights that match"
        )
    arguments.add_inputs(parser)
    compile_flags.add_sizes(parser)


def _numbers(sizes: list[Size]) -> list[int]:
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) < len(sizes):
        raise InputError("prune runs the model at one size: give --dim and --shape numbers")
    return numbers


def run(options: Namespace) -> Report:
    check_outputs(options, [f"{options.output}.data"])  # where a large model's weights go
    result = tenon.prune(
        options.model,
        options.output,
        sparsity=options.sparsity,
        block=options.block,
        include=options.include,
        exclude=options.exclude,
        inputs=values.read_named("--input", options.input, names=[]),
        shapes={name: _numbers(shape) for name, shape in compile_flags.shapes(options).items()},
        dims={name: _numbers(sizes)[0] for name, sizes in compile_flags.dims(options).items()},
    )
    return Report(str(result), {"output": options.output} | result.to_json())
