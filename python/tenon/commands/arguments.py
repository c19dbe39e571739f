"""The flags that several commands share."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeVar

from tenon.commands.report import Report
from tenon.errors import InputError
from tenon.module import Module, load
from tenon.options import ACTIVATIONS, ALGORITHMS, Dim, ModelOptions, Size, Target
from tenon.reports.text import quoted
from tenon.tensors.arrays import Array, by_name, read_arrays

Value = TypeVar("Value")


def add_command(
    commands: "_SubParsersAction[ArgumentParser]",
    name: str,
    description: str | None,
    run: Callable[[Namespace], Report] | None,
) -> ArgumentParser:
    """A command without `run` is a group of others."""
    summary = (description or "").partition("\n")[0]
    parser = commands.add_parser(name, help=summary, description=description)
    if run:
        parser.set_defaults(run=run)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def as_text(argument: str) -> str:
    """An argument that is no path. What the locale could not decode is read as UTF-8."""
    return argument.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _sizes(text: str, example: str) -> list[int]:
    if not re.fullmatch(r"\d+([x,]\d+)*", text):
        raise ArgumentTypeError(f"'{text}' is not like {example}")
    return [int(size) for size in re.split("[x,]", text)]


def _size(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not one size, like 128")
    return int(text)


def _open_sizes(text: str, example: str) -> list[Size]:
    """Each is a number, or MIN..MAX@TYPICAL with any of its three numbers left out."""
    sizes: list[Size] = []
    for part in re.split("[x,]", text):
        found = re.fullmatch(r"(?:(\d*)\.\.(\d*))?(?:@(\d+))?", part)
        if part.isdecimal():
            sizes.append(int(part))
        elif part and found:
            try:
                sizes.append(Dim(*(int(it) if it else None for it in found.groups())))
            except InputError as error:
                raise ArgumentTypeError(f"'{part}': {error}") from None
        else:
            raise ArgumentTypeError(f"'{text}' is not like {example}")
    return sizes


def block(text: str) -> tuple[int, int]:
    sides = _sizes(text, "16x1")
    if len(sides) != 2 or 0 in sides:
        raise ArgumentTypeError(f"'{text}' is not output by input features, like 16x1")
    return sides[0], sides[1]


def _named(parse: Callable[[str], Value], example: str) -> Callable[[str], tuple[str, Value]]:
    def parse_pair(text: str) -> tuple[str, Value]:
        name, _, value = text.rpartition("=")
        if not name:
            raise ArgumentTypeError(f"'{text}' is not like {example}")
        return as_text(name), parse(value)

    return parse_pair


def _pin(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.+?)=\s*([A-Za-z]\w*(?:\s.*)?)", as_text(text))
    if not found:
        raise ArgumentTypeError(f"'{text}' is not like 'fc1=tiled rows=4'")
    return found[1], found[2]


def _once_each(flag: str, pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    result: dict[str, Value] = {}
    for name, value in pairs:
        if name in result:
            raise InputError(f"{flag} gives '{name}' twice")
        result[name] = value
    return result


def add_list(parser: ArgumentParser, *flags: str, **details: Any) -> None:
    """A flag that may be repeated. Its values are names, unless it has a `type`."""
    details.setdefault("type", as_text)
    parser.add_argument(*flags, action="append", default=[], **details)


def add_sizes(parser: ArgumentParser) -> None:
    add_list(
        parser,
        "--shape",
        type=_named(lambda text: _open_sizes(text, "1x3x224x224") if text else [], "x=1x3x224x224"),
        metavar="NAME=SHAPE",
        help="an input's shape, such as x=1x3x224x224; each size may be a range, as in --dim",
    )
    add_list(
        parser,
        "--dim",
        type=_named(lambda text: _open_sizes(text, "128 or 32,64,128 or 1..512@32"), "seq=128"),
        metavar="NAME=SIZE",
        help="a named dimension's size, such as seq=128; seq=32,64 compiles a variant for each; "
        "seq=1..512@32 leaves it open, with bounds and a typical size that are each optional",
    )


def shapes(options: Namespace) -> dict[str, list[Size]]:
    return _once_each("--shape", options.shape)


def dims(options: Namespace) -> dict[str, list[Size]]:
    return _once_each("--dim", options.dim)


def add_compile_options(parser: ArgumentParser) -> None:
    add_list(
        parser,
        "--target",
        help="native (the default), x86-64-v3, aarch64, wasm32, opencl, ...; "
        "several x86 levels, with commas, are picked from at load",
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
        choices=["float32", "float16"],
        help="float16 stores weights and activations as half floats, on OpenCL (default: float32)",
    )
    parser.add_argument(
        "--threads", type=int, metavar="N", help="what to schedule for (default: all usable cores)"
    )
    add_sizes(parser)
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
    parser.add_argument("--sparse", choices=["auto", "off"], default="auto", help="default: auto")
    add_list(
        parser,
        "--block",
        type=_named(block, "w=16x1"),
        metavar="WEIGHT=RxC",
        help="store a weight as sparse, in these blocks",
    )
    add_list(
        parser,
        "--schedule",
        type=_pin,
        metavar="NAME=SCHEDULE",
        help="pin the schedule of a node or a kernel, such as 'fc1=tiled rows=4'",
    )
    add_list(parser, "--no-algorithm", metavar="NAME", help=f"rule out {' or '.join(ALGORITHMS)}")
    parser.add_argument(
        "--activations",
        choices=ACTIVATIONS,
        help="what block-quantised weights are multiplied by (default: what the file allows)",
    )
    add_list(parser, "--disable-pass", metavar="NAME", help="skip one of the compiler's passes")
    parser.add_argument("--dump", metavar="DIR", help="write each stage's output there")


def _state(values: Sequence[str]) -> Literal["cache"] | dict[str, str | None]:
    if list(values) == ["cache"]:
        return "cache"
    pairs = [value.partition("=") for value in values]
    if not all(name and equals for name, equals, _ in pairs):
        raise InputError("--state takes INPUT=OUTPUT for each tensor, or just the word cache")
    return _once_each("--state", [(name, output or None) for name, _, output in pairs])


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
        sparse=_once_each("--block", options.block) or options.sparse,
        schedules=_once_each("--schedule", options.schedule),
        algorithms=dict.fromkeys(options.no_algorithm, False),
        activations=options.activations,
        disabled_passes=options.disable_pass,
        dump=options.dump,
    )


def add_load_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=int, metavar="N", help="default: as many as it was compiled for"
    )
    parser.add_argument(
        "--device", type=as_text, help="an OpenCL device: gpu, cpu, an index or part of a name"
    )


def add_fail_on(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on",
        choices=["slower", "inconclusive"],
        default="slower",
        help="with inconclusive, doubt fails too (default: slower)",
    )


def add_inputs(parser: ArgumentParser, default: str = "; inputs not given are seeded") -> None:
    add_list(
        parser,
        "-i",
        "--input",
        type=str,
        metavar="NAME=FILE",
        help=f"an input's .npy file; or, without a name, a .npz file of inputs{default}",
    )


def add_run_sizes(parser: ArgumentParser) -> None:
    add_list(
        parser,
        "--dim",
        type=_named(_size, "seq=128"),
        metavar="NAME=SIZE",
        help="the size of an open dimension in seeded inputs (default: its typical size)",
    )
    add_context(parser)


def add_context(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--context",
        type=_size,
        metavar="N",
        help="the length of the seeded state that a run starts from (default: its typical one)",
    )


def add_module(parser: ArgumentParser) -> None:
    parser.add_argument("module", help="a compiled module")
    add_load_options(parser)


def module(options: Namespace) -> Module:
    return load(options.module, options.threads, options.device)


def inputs(options: Namespace, module: Module) -> dict[str, Array] | None:
    names = [port.name for port in module.inputs]
    return read_named("--input", options.input, names) or None


def sized_inputs(options: Namespace, module: Module) -> dict[str, Array] | None:
    """For a command that has `add_run_sizes` too."""
    given = inputs(options, module)
    if not options.dim and options.context is None:
        return given
    return module._sample(given, _once_each("--dim", options.dim), options.context)


def read_named(flag: str, values: Sequence[str], names: Sequence[str]) -> dict[str, Array]:
    """Reads NAME=FILE.npy, FILE.npz, or FILE.npy if there is just one name that it can have."""
    pairs: list[tuple[str, Array]] = []
    for value in values:
        name, path = split_named(value)
        content = read_arrays(path)
        if isinstance(content, dict) and name:
            if name not in content:
                raise InputError(f"'{path}' holds {quoted(content)}, but not '{name}'")
            content = content[name]
        if not isinstance(content, dict) and not name and len(names) != 1:
            raise InputError(f"say what '{path}' is for: {flag} NAME={path}")
        pairs += by_name(content, [name] if name else names).items()
    return _once_each(flag, pairs)


def split_named(value: str) -> tuple[str, str]:
    """Splits NAME=FILE. Either may hold "=", so this picks the split whose file exists."""
    splits = [
        (as_text(value[:at]), value[at + 1 :]) for at, char in enumerate(value) if char == "="
    ]
    found = (pair for pair in [("", value), *splits] if os.path.exists(pair[1]))
    return next(found, splits[0] if splits else ("", value))
