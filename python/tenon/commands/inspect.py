"""Describe a module, whatever its target, without running any of its code."""

import os
from argparse import ArgumentParser, Namespace

from tenon.commands.report import Report
from tenon.commands.values import as_text
from tenon.manifest import Kernel, StateTensor, Variant
from tenon.module import Module
from tenon.reports.listings import format_listings
from tenon.reports.text import (
    abridged,
    counted,
    format_bytes,
    format_shape,
    format_table,
    printable,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("module", help="a compiled module")
    parser.add_argument("--schedules", action="store_true", help="show each kernel's schedule")
    parser.add_argument(
        "--kernel",
        type=as_text,
        nargs="?",
        const="",
        metavar="NAME",
        help="show the knobs, their legal values and the loop nest of a kernel, of a node's "
        "kernels, or without a name, of all",
    )


def run(options: Namespace) -> Report:
    manifest = Module(options.module, lazy=True).manifest
    size = os.path.getsize(options.module)
    if options.kernel is not None:
        return Report(format_listings(manifest, options.kernel), {"bytes": size} | manifest)
    facts = {key: value for key, value in manifest["target"].items() if value}
    target = f"{facts.pop('name', '')} ({', '.join(f'{key} {facts[key]}' for key in facts)})"
    parts = [
        printable(
            f"{options.module}: {format_bytes(size)}, format {manifest['format']}, "
            f"by {manifest.get('producer')}, for {target}, "
            f"{counted(manifest.get('threads', 1), 'thread')}"
        )
    ]
    for variant in manifest["variants"]:
        parts += _describe(Variant.from_json(variant), variant.get("features", []), options)
    return Report("\n\n".join(parts), {"bytes": size} | manifest)


def _describe(variant: Variant, features: list[str], options: Namespace) -> list[str]:
    sizes = "".join(f" {name}={size}" for name, size in variant.dims.items())
    ports = [
        (role, port.name, port.dtype, format_shape(port.shape))
        for role, group in (("input", variant.inputs), ("output", variant.outputs))
        for port in group
    ]
    parts = [
        printable(
            f"Variant{sizes}: {counted(len(variant.kernels), 'kernel')}, "
            f"{counted(len(variant.elided), 'node')} elided, "
            f"{format_bytes(variant.arena_bytes)} of workspace and "
            f"{format_bytes(variant.scratch_bytes)} a thread"
        )
        + (" at the typical sizes" if variant.open_dims else "")
        + (printable(f"; needs {' '.join(features)}") if features else ""),
        format_table(["", "name", "type", "shape"], ports),
    ]
    if variant.state:
        parts.append(_state_table(variant.state))
    if variant.open_dims:
        ranges = [
            (dim.name, dim.min, "any" if dim.max is None else dim.max, dim.typical)
            for dim in variant.open_dims.values()
        ]
        parts.append(format_table(["open dimension", "min", "max", "typical"], ranges))
    if variant.kernels:
        parts.append(_kernel_table(variant.kernels, options.schedules))
    layers = [
        (found.weight, f"{found.density:.1%}", format_shape(found.block), choice, found.reason)
        for kernel in variant.kernels
        if (found := kernel.sparsity) and (choice := "sparse" if kernel.sparse else "dense")
    ]
    if layers:
        parts.append(format_table(["weight", "density", "block", "choice", "reason"], layers))
    return parts


def _state_table(state: list[StateTensor]) -> str:
    def change(tensor: StateTensor) -> str:
        if tensor.output is None:
            return "never"
        growth = "" if tensor.growing_axis is None else f", grows along axis {tensor.growing_axis}"
        return ("in place" if tensor.in_place else "whole") + growth

    rows = [
        (tensor.name, tensor.dtype, format_shape(tensor.shape), tensor.output or "", change(tensor))
        for tensor in state
    ]
    return format_table(["state", "type", "shape", "next value", "written"], rows)


def _kernel_table(kernels: list[Kernel], schedules: bool) -> str:
    rows = [
        (
            step,
            kernel.name,
            kernel.kind + (", sparse" if kernel.sparse else ""),
            kernel.origin + (f": {kernel.schedule}" if schedules else ""),
            abridged(kernel.nodes, 2),
        )
        for step, kernel in enumerate(kernels)
    ]
    return format_table(["step", "kernel", "kind", "schedule", "nodes"], rows)
