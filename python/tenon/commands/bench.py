"""Time a module."""

from argparse import ArgumentParser, Namespace

from tenon.commands import arguments
from tenon.commands.report import Report
from tenon.reports.text import format_device


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_module(parser)
    arguments.add_inputs(parser)
    arguments.add_run_sizes(parser)
    parser.add_argument("--min-time", type=float, default=1.0, metavar="SECONDS", help="default: 1")


def run(options: Namespace) -> Report:
    module = arguments.module(options)
    timing = module.benchmark(options.min_time, arguments.sized_inputs(options, module))
    return Report(
        f"{timing} on {format_device(module.device, module.threads)}",
        {
            "median": timing.median,
            "minimum": timing.minimum,
            "spread": timing.spread,
            "threads": module.threads,
            "device": module.device,
            "batch": timing.batch,
            "samples": timing.samples,
        },
    )
