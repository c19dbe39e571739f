"""Time two modules in alternation, and say whether the new one is slower.

The exit status is 1 for a slowdown that is both significant and over the threshold.
"""

from argparse import ArgumentParser, Namespace

import tenon
from tenon.commands import arguments
from tenon.commands.report import Report
from tenon.reports.progress import progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", help="a compiled module")
    parser.add_argument("new", help="the module to compare with it")
    parser.add_argument(
        "--threshold", type=float, default=0.05, help="the change that matters (default: 0.05)"
    )
    parser.add_argument(
        "--max-seconds",
        type=float,
        default=30.0,
        metavar="N",
        help="how long to sample while in doubt (default: 30)",
    )
    arguments.add_fail_on(parser)
    arguments.add_load_options(parser)
    arguments.add_inputs(parser)
    arguments.add_run_sizes(parser)


def run(options: Namespace) -> Report:
    inputs = arguments.sized_inputs(options, tenon.Module(options.old, lazy=True))
    with progress_bar() as progress:
        result = tenon.compare(
            options.old,
            options.new,
            threshold=options.threshold,
            max_seconds=options.max_seconds,
            threads=options.threads,
            device=options.device,
            inputs=inputs,
            progress=progress,
        )
    return Report(str(result), result.to_json(), result.verdict not in ("slower", options.fail_on))
