"""List the CPU and the OpenCL devices."""

import json
from argparse import ArgumentParser, Namespace

from tenon import _runtime
from tenon.commands.report import Report


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> Report:
    devices = json.loads(_runtime.devices())
    return Report(json.dumps(devices, indent=2), devices)
