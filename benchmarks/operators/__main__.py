"""Times single operators beside ONNX Runtime, and lists them worst first.

The exit status is 1 if the outputs of any case differ.
"""

import argparse
import json
import re
import statistics
import sys
from dataclasses import asdict

from benchmarks.operators.cases import CASES
from benchmarks.operators.race import Result, race
from tenon.reports.text import format_seconds, format_table

SLOW = 1.5  # Tenon's time over ONNX Runtime's


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.operators", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", metavar="PATTERN", help="run only cases whose names match one"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--target", default="native", help="Tenon's, such as x86-64-v3")
    parser.add_argument(
        "--cpu-time", action="store_true", help="count one thread's CPU time, for a busy machine"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.threads < 1 or (options.cpu_time and options.threads > 1):
        parser.error("--threads must be at least 1, and exactly 1 with --cpu-time")
    try:
        pattern = re.compile("|".join(options.patterns), re.IGNORECASE)
    except re.error as error:
        parser.error(f"a pattern is not a regular expression: {error}")
    options.cases = [case for case in CASES if pattern.search(case.name)]
    if not options.cases:
        parser.error("no case has such a name")
    return options


def print_table(results: list[Result], mean: float) -> None:
    rows = [
        (
            each.name,
            format_seconds(each.tenon),
            format_seconds(each.onnxruntime),
            f"{each.ratio:.2f}x",
            each.mismatch and f"WRONG: {each.mismatch}",
        )
        for each in results
    ]
    print(format_table(["Case", "Tenon", "ONNX Runtime", "Ratio", ""], rows))
    slow = sum(each.ratio > SLOW for each in results)
    print(f"\nGeometric mean {mean:.2f}x; {slow} of {len(results)} over {SLOW}x")


def main() -> int:
    options = parse_arguments()
    results = []
    for done, case in enumerate(options.cases):
        if sys.stderr.isatty():
            print(f"{done}/{len(options.cases)} {case.name}\033[K", end="\r", file=sys.stderr)
        results.append(race(case, options.threads, options.cpu_time, options.target))
    results.sort(key=lambda each: each.ratio, reverse=True)
    mean = statistics.geometric_mean(each.ratio for each in results)
    if options.json:
        cases = [{**asdict(each), "ratio": each.ratio} for each in results]
        report = {"schema": 1, "threads": options.threads, "geometric_mean": mean, "cases": cases}
        print(json.dumps(report, indent=2))
    else:
        print_table(results, mean)
    return int(any(each.mismatch for each in results))


if __name__ == "__main__":
    sys.exit(main())
