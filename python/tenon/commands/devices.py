"""List the CPU and the OpenCL devices.

To compile for one of them on another machine, save the output of --json, and give that file to
--for-device there.
"""

import json
import textwrap
from argparse import ArgumentParser, Namespace

from tenon import _runtime
from tenon.commands.report import Report
from tenon.devices.shipped import SHIPPED
from tenon.reports.text import counted, format_bytes, format_table, printable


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
            device["max_work_group"],
            format_bytes(device["local_memory_bytes"]),
        )
        for device in found["opencl"]
    ]
    if rows:
        headings = ["OpenCL", "type", "name", "platform", "units", "memory", "group", "local"]
        faults = [printable(f"Not usable: {it}") for it in found["opencl_faults"]]
        opencl = "\n".join([format_table(headings, rows), *faults])
    else:
        opencl = f"OpenCL: {found['opencl_error']}"
    shipped = textwrap.fill(
        f"--for-device also knows {', '.join(SHIPPED)}.", 100, break_on_hyphens=False
    )
    return Report(f"{host}\n\n{opencl}\n\n{shipped}", found | {"described": list(SHIPPED)})
