"""The flags that the commands which run a module share, and ways to declare a flag."""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable
from typing import Any

from tenon.commands.report import Report
from tenon.commands.values import as_text, named, once_each, one_size, read_named
from tenon.module import Module, load
from tenon.tensors.arrays import Array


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


def add_list(parser: ArgumentParser, *flags: str, **details: Any) -> None:
    """A flag that may be repeated. Its values are names, unless it has a `type`."""
    details.setdefault("type", as_text)
    parser.add_argument(*flags, action="append", default=[], **details)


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
        type=named(one_size, "seq=128"),
        metavar="NAME=SIZE",
        help="the size of an open dimension in seeded inputs (default: its typical size)",
    )
    add_context(parser)


def add_context(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--context",
        type=one_size,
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
    return module._sample(given, once_each("--dim", options.dim), options.context)
