"""Makes the peers' builds of models ahead of a benchmark, which then only loads them."""

import argparse
import sys

from benchmarks import zoo
from benchmarks.peers import builds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    zoo.add_arguments(parser)
    parser.add_argument("--engine", choices=["iree", "tvm"], action="append", help="default: both")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tvm-seconds", type=float, default=builds.TVM_SECONDS, metavar="N")
    options = parser.parse_args()
    status = 0
    for name in zoo.chosen(options):
        for peer in options.engine or ["iree", "tvm"]:
            try:
                model = zoo.fetch(name, options.exporter)
                inputs = model.with_suffix(".npz")
                if not inputs.exists():
                    raise zoo.Unavailable(f"{inputs} must hold an input for the model")
                made = builds.build(peer, model, inputs, options.threads, options.tvm_seconds)
                print(f"{name}, {peer}: {made.facts}", flush=True)
            except zoo.Unavailable as error:
                print(f"{name}, {peer}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
