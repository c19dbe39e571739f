"""Follow speed and size across the commits of a git repository.

A suite file in TOML lists the cases. No command here changes the working tree, except to write
what it is asked for.
"""

# Most of the tracker is imported inside the functions, so that other commands start sooner.

import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tenon.commands import arguments
from tenon.commands.overwriting import check_outputs
from tenon.commands.report import Report
from tenon.errors import InputError
from tenon.files import write_text
from tenon.reports.progress import progress_bar
from tenon.reports.text import counted, printable, quoted
from tenon.track.export import google_benchmark
from tenon.track.history import history_files, read_history, write_run
from tenon.track.repository import Repository
from tenon.track.suite import Suite, read_suite

if TYPE_CHECKING:
    from tenon.track.build import Builder


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def add_action(action: Callable[[Namespace], Report]) -> ArgumentParser:
        parser = arguments.add_command(actions, action.__name__, action.__doc__, action)
        parser.add_argument(
            "--suite", type=Path, default="tenon.toml", metavar="FILE", help="default: tenon.toml"
        )
        if action is not report:
            arguments.add_list(parser, "--case", metavar="NAME", help="measure only this case")
        if action in (record, report):
            parser.add_argument("--history", type=Path, metavar="DIR", help="default: the suite's")
        return parser

    recording = add_action(record)
    recording.add_argument(
        "commits", nargs="*", metavar="COMMIT", help="or a range A..B; default: the working tree"
    )
    recording.add_argument(
        "--benchmark-json", metavar="FILE", help="export in Google Benchmark's format too"
    )
    comparing = add_action(compare)
    comparing.add_argument("base", help="a commit")
    comparing.add_argument("head", nargs="?", default="HEAD", help="default: HEAD")
    comparing.add_argument("--markdown", metavar="FILE", help="write a summary for a pull request")
    arguments.add_fail_on(comparing)
    bisecting = add_action(bisect)
    bisecting.add_argument("good", help="a fast commit")
    bisecting.add_argument("bad", nargs="?", default="HEAD", help="a slow one (default: HEAD)")
    add_action(report).add_argument(
        "-o", "--output", default="tenon-report.html", metavar="FILE", help="default: %(default)s"
    )


def record(options: Namespace) -> Report:
    """Measure the working tree or some commits, and add the results to the history."""
    from tenon.track import recording, summary
    from tenon.track.build import BuildError

    runs, texts, fields = [], [], []
    with _builder(options) as builder:
        commits = [each for name in options.commits for each in builder.repository.commits(name)]
        for commit in commits or (None,):
            try:
                result, guards = recording.record(builder, commit)
            except BuildError as error:
                if len(commits) < 2:
                    raise
                _warn(f"skipped {error}")
                continue
            path = write_run(result, options.history or builder.suite.history)
            runs.append(result)
            texts += [summary.of_run(result, guards).text(), f"Wrote {path}"]
            checked = [guard.to_json() for guard in guards]
            fields.append(result.to_json() | {"file": str(path), "guards": checked})
    if not runs:
        raise InputError("none of the commits builds")
    if options.benchmark_json:
        write_text(options.benchmark_json, json.dumps(google_benchmark(runs), indent=1))
    passed = not any(result.failures for result in runs)
    return Report("\n\n".join(texts), {"passed": passed, "runs": fields}, passed)


def compare(options: Namespace) -> Report:
    """Build two commits in temporary worktrees, and time them against each other."""
    from tenon.track import changes, summary

    with _builder(options) as builder:
        base, head = map(builder.repository.commit, (options.base, options.head))
        result = changes.compare_commits(builder, base, head, options.fail_on == "inconclusive")
    described = summary.of_changes(result)
    if options.markdown:
        write_text(options.markdown, described.markdown())
    return Report(described.text(), result.to_json(), not result.failures)


def bisect(options: Namespace) -> Report:
    """Find the first slow commit, skipping those that do not build."""
    from tenon.track import bisection, summary

    with _builder(options) as builder:
        good, bad = map(builder.repository.commit, (options.good, options.bad))
        result = bisection.bisect(builder, good, bad)
    return Report(summary.of_bisection(result).text(), result.to_json())


def report(options: Namespace) -> Report:
    """Write the history as one HTML page, with a chart for each machine and case."""
    from tenon.track import page, trends

    suite = None if options.history else read_suite(options.suite)
    folder = suite.history if suite else options.history
    check_outputs(options, inputs=[*(suite.files() if suite else ()), *history_files(folder)])
    runs, skipped = read_history(folder)
    for problem in skipped:
        _warn(f"skipped a file: {problem}")
    if not runs:
        raise InputError(f"'{folder}' holds no run that can be read")
    found = trends.trends(runs)
    write_text(options.output, page.render(found, runs, skipped))
    lines = [f"Wrote {options.output}, from {counted(len(runs), 'run')}."]
    lines += [
        printable(f"{trend.case}: {page.describe_step(step)} at {trend.entries[step.index].commit}")
        + page.caveat(step)
        for trend in found
        for step in trend.steps
    ]
    charts = [trend.to_json() for trend in found]
    fields = {"output": options.output, "runs": len(runs), "skipped": skipped, "charts": charts}
    return Report("\n".join(lines), fields)


@contextmanager
def _builder(options: Namespace) -> Iterator["Builder"]:
    from tenon.track.build import Builder

    suite = read_suite(options.suite)
    history = getattr(options, "history", None) or suite.history
    check_outputs(options, inputs=[*suite.files(), *history_files(history)])
    suite = _narrowed(suite, options.case)
    # A CI job that is cancelled should remove its worktrees, as after Ctrl-C.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as progress:
            yield Builder(suite, Repository(options.suite.parent), progress)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _narrowed(suite: Suite, names: list[str]) -> Suite:
    if unknown := [name for name in names if name not in suite.cases]:
        raise InputError(f"the suite has no case {quoted(unknown)}, only {quoted(suite.cases)}")
    cases = {name: suite.cases[name] for name in names or suite.cases}
    guards = [guard for guard in suite.guards if guard.fast in cases and guard.slow in cases]
    return replace(suite, cases=cases, guards=guards)


def _warn(message: str) -> None:
    print(f"tenon: warning: {message}", file=sys.stderr)
