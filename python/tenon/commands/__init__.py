"""The `tenon` command.

Each subcommand is a module of this package: its docstring is its help, `add_arguments` declares
its flags, and `run` returns a `Report`.
"""

import argparse
import importlib
import io
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

import tenon
from tenon.commands.arguments import add_command
from tenon.commands.overwriting import check_outputs
from tenon.commands.report import Report
from tenon.errors import InputError, TenonError

COMMANDS = [
    "compile",
    "tune",
    "run",
    "verify",
    "bench",
    "profile",
    "inspect",
    "prune",
    "compare",
    "track",
    "devices",
]

CHECK_FAILED, BAD_INPUT, OTHER_FAILURE, INTERRUPTED = 1, 2, 3, 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tenon",
        description="Compiles ONNX models ahead of time into small, fast modules.",
        epilog="Exit status: 0 success, 1 a check failed, 2 bad input, 3 any other failure.",
    )
    parser.add_argument("--version", action="version", version=f"tenon {tenon.__version__}")
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print the folder for find_package(Tenon)"
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        run = getattr(module, "run", None)
        module.add_arguments(add_command(commands, name, module.__doc__, run))
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.cmake_dir:
        print(Path(tenon.__file__).parent / "lib/cmake/Tenon")
        return 0
    if options.command is None:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    try:
        check_outputs(options)
        report: Report = options.run(options)
        print(report.json(options.command) if options.json else report.text, flush=True)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:
        # The reader has gone. Without this, Python's last flush would fail too, and say so.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return OTHER_FAILURE
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except (TenonError, OSError, ModuleNotFoundError) as error:
        return _fail(str(error), OTHER_FAILURE)
    except MemoryError:
        return _fail("out of memory", OTHER_FAILURE)
    except Exception:
        return _fail(f"this is a bug in Tenon\n{traceback.format_exc()}", OTHER_FAILURE)
    return 0 if report.passed else CHECK_FAILED


def _fail(message: str, status: int) -> int:
    print(f"tenon: error: {message}", file=sys.stderr)
    return status
