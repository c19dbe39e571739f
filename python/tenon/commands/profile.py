"""Show where a run spends its time, kernel by kernel."""

import json
from argparse import ArgumentParser, Namespace

from tenon.commands import arguments
from tenon.commands.report import Report
from tenon.files import write_text


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_module(parser)
    arguments.add_inputs(parser)
    arguments.add_run_sizes(parser)
    parser.add_argument("--min-time", type=float, default=1.0, metavar="SECONDS", help="default: 1")
    parser.add_argument("--trace", metavar="FILE", help="write a trace for Chrome or Perfetto")


def run(options: Namespace) -> Report:
    module = arguments.module(options)
    profile = module.profile(options.min_time, arguments.sized_inputs(options, module))
    if options.trace:
        write_text(options.trace, json.dumps(profile.trace()))
    return Report(str(profile), profile.to_json())
