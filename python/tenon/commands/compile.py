"""Compile an ONNX model into a module, or into a static library."""

import os
import re
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, NamedTuple

from tenon.commands import compile_flags
from tenon.commands.overwriting import check_outputs
from tenon.commands.report import Report
from tenon.compilation import compile_archive, compile_into
from tenon.deploy.header import header_of
from tenon.deploy.web import write_loader_beside
from tenon.errors import InputError
from tenon.files import replacing
from tenon.options import Options
from tenon.reports.progress import progress_bar
from tenon.reports.text import counted, format_bytes, format_seconds
from tenon.tuning.use import RecordUse

_CACHE_HINT = "Each run copies this decoder's cache. --state cache keeps it in place instead."


class _Written(NamedTuple):
    path: str
    size: int
    manifest: dict[str, Any]
    companions: list[str]
    record_use: RecordUse | None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="default: MODEL.so, MODEL.wasm or libPREFIX.a, in this folder",
    )
    parser.add_argument(
        "--emit",
        choices=["module", "static"],
        default="module",
        help="static gives an archive, with PREFIX.h beside it (default: module)",
    )
    parser.add_argument("--prefix", help="of a static library's symbols (default: MODEL)")
    compile_flags.add_compile_options(parser)
    parser.add_argument("--records", metavar="FILE", help="tuned schedules, from tenon tune")
    parser.add_argument(
        "--require-tuned", action="store_true", help="fail if a kernel has no record"
    )


def run(options: Namespace) -> Report:
    start = time.perf_counter()
    written = _write_library(options) if options.emit == "static" else _write_module(options)
    seconds = time.perf_counter() - start
    variants = written.manifest["variants"]
    kernels = [kernel for variant in variants for kernel in variant["kernels"]]
    sparse = sum(kernel["sparse"] for kernel in kernels)
    tuned = sum(kernel["tuned"] for kernel in kernels)
    use = written.record_use
    passes_cache = any(port["name"].startswith("past_key_values") for port in variants[0]["inputs"])
    beside = f" with {' and '.join(written.companions)}" if written.companions else ""
    return Report(
        f"Wrote {written.path} ({format_bytes(written.size)}){beside} "
        f"in {format_seconds(seconds)}: "
        f"{counted(len(kernels), 'kernel')}, {sparse} sparse, {tuned} tuned."
        + (f"\n{use}" if use else "")
        + (f"\n{_CACHE_HINT}" if passes_cache else ""),
        {
            "output": written.path,
            "companions": written.companions,
            "bytes": written.size,
            "seconds": seconds,
            "variants": len(variants),
            "kernels": len(kernels),
            "sparse_kernels": sparse,
            "tuned_kernels": tuned,
            "records": use.to_json() if use else None,
        },
    )


def _keywords(options: Namespace) -> Options:
    return {
        **compile_flags.compile_options(options),
        "records": options.records,
        "require_tuned": options.require_tuned,
    }


def _write_module(options: Namespace) -> _Written:
    if options.prefix is not None:
        raise InputError("--prefix names the symbols of a static library; add --emit static")
    is_wasm = any(name.startswith("wasm32") for name in options.target)
    output = options.output or f"{Path(options.model).stem}.{'wasm' if is_wasm else 'so'}"
    check_outputs(options, [output])
    keywords = _keywords(options)
    with replacing(output) as file, progress_bar() as progress:
        module = compile_into(file.fileno(), options.model, keywords, progress)
        size = os.fstat(file.fileno()).st_size
    companions = write_loader_beside(output) if is_wasm else []
    return _Written(output, size, module.manifest, companions, module.record_use)


def _write_library(options: Namespace) -> _Written:
    prefix = options.prefix
    if prefix is None:
        prefix = re.sub(r"[^A-Za-z0-9]", "_", Path(options.model).stem)
    output = options.output or f"lib{prefix}.a"
    header = os.path.join(os.path.dirname(output), f"{prefix}.h")
    if os.path.abspath(output) == os.path.abspath(header):
        raise InputError(f"'{output}' is where the header goes; name the archive lib{prefix}.a")
    check_outputs(options, [output, header])
    keywords = _keywords(options)
    with replacing(output) as file, replacing(header) as text, progress_bar() as progress:
        manifest, use = compile_archive(file.fileno(), options.model, prefix, keywords, progress)
        text.write(header_of(manifest, prefix).encode())
        size = os.fstat(file.fileno()).st_size
    return _Written(output, size, manifest, [header], use)
