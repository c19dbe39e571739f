"""Compiles and runs models at two sizes, ten times apart, each in a new process.

Times are the CPU's. Memory is the peak beyond what the process had after a trivial compile, or
after loading the module. "Deaf" is the longest that Ctrl-C would have waited.
"""

import argparse

from benchmarks.growth import compiling, running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"to compile, ONNX files or some of {', '.join(compiling.FAMILIES)};"
        f" to run, some of {', '.join(running.JOBS)}",
    )
    parser.add_argument("--running", action="store_true", help="all the jobs to run, and no other")
    options = parser.parse_args()
    everything = [*([] if options.running else compiling.FAMILIES), *running.JOBS]
    names = options.names or everything
    if models := [name for name in names if name not in running.JOBS]:
        compiling.report(models)
    if jobs := [name for name in names if name in running.JOBS]:
        running.report(jobs)


if __name__ == "__main__":
    main()
