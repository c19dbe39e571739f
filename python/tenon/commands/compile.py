"""Compile an ONNX model into a module."""

import os
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tenon.commands import arguments
from tenon.commands.report import Report
from tenon.compilation import compile_into
from tenon.files import check_distinct, replacing
from tenon.progress import progress_bar
from tenon.text import counted, format_bytes, format_seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: MODEL.so, in this folder")
    arguments.add_compile_options(parser)


def run(options: Namespace) -> Report:
    output = options.output or f"{Path(options.model).stem}.so"
    check_distinct(options.model, output)
    keywords = arguments.compile_options(options)
    start = time.perf_counter()
    with replacing(output) as file, progress_bar() as progress:
        module = compile_into(file.fileno(), options.model, keywords, progress)
        size = os.fstat(file.fileno()).st_size
    seconds = time.perf_counter() - start
    kernels = [kernel for variant in module.variants for kernel in variant.kernels]
    sparse = sum(kernel.sparse for kernel in kernels)
    tuned = sum(kernel.tuned for kernel in kernels)
    return Report(
        f"Wrote {output} ({format_bytes(size)}) in {format_seconds(seconds)}: "
        f"{counted(len(kernels), 'kernel')}, {sparse} sparse, {tuned} tuned.",
        {
            "output": output,
            "bytes": size,
            "seconds": seconds,
            "variants": len(module.variants),
            "kernels": len(kernels),
            "sparse_kernels": sparse,
            "tuned_kernels": tuned,
        },
    )
