"""The flags that stand for the keywords of `tenon.compile`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Literal

from tenon.commands.arguments import add_list
from tenon.commands.values import as_text, block, named, once_each, open_sizes, pin, read_named
from tenon.errors import InputError
from tenon.options import ACTIVATIONS, ALGORITHMS, PRECISIONS, ModelOptions, Size, Target


def add_compile_options(parser: ArgumentParser) -> None:
    _add_target(parser)
    add_sizes(parser)
    _add_ports(parser)
    _add_kernel_choices(parser)
    add_list(parser, "--disable-pass", metavar="NAME", help="skip one of the compiler's passes")
    parser.add_argument("--dump", metavar="DIR", help="write each stage's output there")


def _add_target(parser: ArgumentParser) -> None:
    add_list(
        parser,
        "--target",
        help="native (the default), x86-64-v3, aarch64, wasm32, opencl, ...; "
        "several x86 or Arm levels, with commas, are picked from at load",
    )
    parser.add_argument("--cpu", type=as_text, help="LLVM's name of the CPU to schedule for")
    parser.add_argument("--device", type=as_text, help="cpu, opencl, opencl:gpu or opencl:cpu")
    parser.add_argument(
        "--for-device",
        metavar="DEVICE",
        help="the OpenCL device to schedule for: one that `tenon devices` lists, by a part of its "
        "name, or a file of `tenon devices --json` from another machine",
    )
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        help="float16 stores weights and activations as half floats, on OpenCL (default: float32)",
    )
    parser.add_argument(
        "--threads", type=int, metavar="N", help="what to schedule for (default: all usable cores)"
    )


def _add_ports(parser: ArgumentParser) -> None:
    add_list(
        parser,
        "--constant",
        type=str,
        metavar="NAME=FILE",
        help="fix an input to a .npy file's array",
    )
    add_list(parser, "--outputs", metavar="TENSOR", help="cut the graph at this tensor")
    add_list(
        parser,
        "--state",
        metavar="INPUT=OUTPUT",
        help="keep an output between runs, as that input; INPUT= keeps an input that never "
        "changes; cache ties a decoder's past keys and values to its present ones",
    )
    add_list(parser, "--last-position", metavar="OUTPUT", help="compute only its last position")
    add_list(parser, "--start-at", metavar="TENSOR", help="make an input of this inner tensor")


def _add_kernel_choices(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sparse",
        choices=["auto", "off"],
        default="auto",
        help="whether to look for pruned weights (default: auto)",
    )
    add_list(
        parser,
        "--block",
        type=named(block, "w=16x1"),
        metavar="WEIGHT=RxC",
        help="store a weight as sparse, in these blocks",
    )
    add_list(
        parser,
        "--schedule",
        type=pin,
        metavar="NAME=SCHEDULE",
        help="pin the schedule of a node or a kernel, such as 'fc1=tiled rows=4'",
    )
    add_list(parser, "--no-algorithm", metavar="NAME", help=f"rule out {' or '.join(ALGORITHMS)}")
    parser.add_argument(
        "--activations",
        choices=ACTIVATIONS,
        help="what block-quantised weights are multiplied by (default: what the file allows)",
    )


def add_sizes(parser: ArgumentParser) -> None:
    add_list(
        parser,
        "--shape",
        type=named(lambda text: open_sizes(text, "1x3x224x224") if text else [], "x=1x3x224x224"),
        metavar="NAME=SHAPE",
        help="an input's shape, such as x=1x3x224x224; each size may be a range, as in --dim",
    )
    add_list(
        parser,
        "--dim",
        type=named(lambda text: open_sizes(text, "128 or 32,64,128 or 1..512@32"), "seq=128"),
        metavar="NAME=SIZE",
        help="a named dimension's size, such as seq=128; seq=32,64 compiles a variant for each; "
        "seq=1..512@32 leaves it open, with bounds and a typical size that are each optional",
    )


def compile_options(options: Namespace) -> ModelOptions:
    if options.block and options.sparse == "off":
        raise InputError("--block makes a weight sparse, which --sparse off forbids")
    targets = [name for names in options.target for name in names.split(",")]
    return ModelOptions(
        target=Target(targets or "native", options.cpu, options.device),
        for_device=options.for_device,
        precision=options.precision,
        threads=options.threads,
        shapes=shapes(options),
        dims=dims(options),
        constants=read_named("--constant", options.constant, names=[]),
        outputs=options.outputs,
        state=_state(options.state),
        last_position=options.last_position,
        start_at=options.start_at,
        sparse=once_each("--block", options.block) or options.sparse,
        schedules=once_each("--schedule", options.schedule),
        algorithms=dict.fromkeys(options.no_algorithm, False),
        activations=options.activations,
        disabled_passes=options.disable_pass,
        dump=options.dump,
    )


def shapes(options: Namespace) -> dict[str, list[Size]]:
    return once_each("--shape", options.shape)


def dims(options: Namespace) -> dict[str, list[Size]]:
    return once_each("--dim", options.dim)


def _state(values: Sequence[str]) -> Literal["cache"] | dict[str, str | None]:
    if list(values) == ["cache"]:
        return "cache"
    pairs = [value.partition("=") for value in values]
    if not all(name and equals for name, equals, _ in pairs):
        raise InputError("--state takes INPUT=OUTPUT for each tensor, or just the word cache")
    return once_each("--state", [(name, output or None) for name, _, output in pairs])
