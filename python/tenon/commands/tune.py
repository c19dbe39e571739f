"""Search for faster schedules, and append what is measured to a file of records.

Compile with the same flags and --records to use them. A second run resumes where the first ended.
"""

from argparse import ArgumentParser, Namespace

from tenon.commands import arguments, compile_flags, values
from tenon.commands.report import Report


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="an ONNX file")
    add("--records", metavar="FILE", required=True, help="created, or appended to")
    add("--seconds", type=float, metavar="N", help="how long to take in all (default: 60)")
    add("--trials", type=int, metavar="N", help="how many candidates to measure")
    arguments.add_list(
        parser, "--task", metavar="KEY", help="tune only this task: a kernel's key, from --json"
    )
    add("--strategy", choices=["xgboost", "random"], default="xgboost", help="default: xgboost")
    add("--seed", type=int, default=0, metavar="N", help="of the search (default: 0)")
    add("--scheduler", metavar="ADDRESS", help="measure on this Dask scheduler's workers")
    add("--report", metavar="FILE", help="write an HTML page about this run")
    arguments.add_inputs(parser)
    arguments.add_context(parser)
    compile_flags.add_compile_options(parser)


def run(options: Namespace) -> Report:
    from tenon.tuning.session import tune

    tuning = tune(
        options.model,
        options.records,
        seconds=options.seconds,
        trials=options.trials,
        tasks=options.task or None,
        seed=options.seed,
        strategy=options.strategy,
        scheduler=options.scheduler,
        inputs=values.read_named("--input", options.input, names=[]),
        report=options.report,
        context=options.context,
        **compile_flags.compile_options(options),
    )
    return Report(str(tuning), tuning.to_json())
