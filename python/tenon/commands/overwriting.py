"""Refuses a command whose output would replace one of its inputs, before any work is done."""

import mmap
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain

from tenon.commands.values import split_named
from tenon.errors import InputError
from tenon.files import FilePath, explained
from tenon.process import import_lazily

# What the commands call their arguments that name files.
_INPUTS = ("model", "module", "reference", "suite")
_ARRAY_INPUTS = ("input", "constant")
_OUTPUTS = ("output", "report", "trace", "markdown", "benchmark_json")


def check_outputs(
    options: Namespace, outputs: Iterable[FilePath] = (), inputs: Iterable[FilePath] = ()
) -> None:
    """Checks the files that `options` name, along with these other `outputs` and `inputs`."""
    replaced = [*_named(options, _OUTPUTS), *outputs]
    _check_distinct(replaced, chain(_inputs(options), _named(options, ["records"]), inputs))
    if options.command == "tune":  # which appends to its records
        _check_distinct([options.records], _inputs(options))


def _check_distinct(outputs: Iterable[FilePath], inputs: Iterable[FilePath]) -> None:
    replaced = list(filter(os.path.isfile, outputs))
    if not replaced:
        return
    for source in filter(os.path.isfile, inputs):
        for output in replaced:
            if os.path.samefile(source, output):
                raise InputError(
                    f"the output '{output}' would replace the input '{source}'; name another file"
                )


def _named(options: Namespace, arguments: Iterable[str]) -> list[FilePath]:
    return [path for name in arguments if (path := getattr(options, name, None))]


def _inputs(options: Namespace) -> Iterator[FilePath]:
    yield from _named(options, _INPUTS)
    for name in _ARRAY_INPUTS:
        yield from (split_named(value)[1] for value in getattr(options, name, ()))
    for model in filter(_may_have_external_data, _named(options, ["model"])):
        yield from import_lazily("tenon.models.onnx_files").external_files(model)


def _may_have_external_data(model: FilePath) -> bool:
    """Looks for the key that such data has, which is far quicker than parsing a large model."""
    if not os.path.isfile(model) or not os.path.getsize(model):
        return False
    with (
        explained("read", model),
        open(model, "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content,
    ):
        return content.find(b"location") >= 0
