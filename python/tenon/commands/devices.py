"""List the CPU and the OpenCL devices."""

import json
from argparse import ArgumentParser, Namespace

from tenon import _runtime
from tenon.commands.report import Report
from tenon.reports.text import counted, format_bytes, format_table


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> Report:
    found = json.loads(_runtime.devices())
    cpu = found["cpu"]
    host = f"CPU: {cpu['arch']}, {counted(cpu['threads'], 'thread')}; {' '.join(cpu['features'])}"
    rows = [
        (
            *(device[key] for key in ("index", "type", "name", "platform", "compute_units")),
            format_bytes(device["memory_bytes"]),
        )
        for device in found["opencl"]
    ]
    if rows:
        opencl = format_table(["OpenCL", "type", "name", "platform", "units", "memory"], rows)
    else:
        opencl = f"OpenCL: {found['opencl_error']}"
    return Report(f"{host}\n\n{opencl}", found)
