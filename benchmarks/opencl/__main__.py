"""Checks, tunes and times Tenon's GPU kernels on an OpenCL device, and writes one report.

It needs no network: the models have seeded weights. PyTorch and CLBlast are timed too, where they
are installed. The status is 1 if anything failed, or gave another result than the CPU.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import partial

from benchmarks import turns
from benchmarks.opencl import models
from benchmarks.opencl.checks import FAMILIES, Device, check_family
from benchmarks.opencl.report import Report
from benchmarks.opencl.steps import Steps
from benchmarks.opencl.timing import Settings, time_case
from tenon import InputError
from tenon.checks import check_amount
from tenon.devices.lookup import describe, present

NETWORKS: dict[str, Callable[[int], models.Case]] = {
    "ResNet-50": partial(models.resnet, 50),
    "MobileNetV2": models.mobilenet_v2,
    "BERT-base": models.bert,
    "BERT-base, 90% 16x1": partial(models.bert, sparsity=models.PRUNED),
}
CASES = {"product of 4096 cubed": models.product(4096)} | {
    f"{name}, batch {batch}": case(batch) for name, case in NETWORKS.items() for batch in (1, 32)
}
SMALL_CASES = {
    "product of 128 cubed": models.product(128),
    "one narrow layer of BERT": models.bert(1, width=64, layers=1, tokens=16),
}


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmark", description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", metavar="PART", help="run only the steps whose names have one of these")
    add("-o", "--output", default="tenon-gpu-report.md", help="default: %(default)s")
    add("--device", help="an index, or a part of its name (default: the best)")
    add("--seconds", type=float, default=30, help="of tuning for each case (default: 30)")
    add("--small", action="store_true", help="time two tiny cases in place of the real ones")
    add("--torch-python", default=sys.executable, metavar="PYTHON", help="one that has PyTorch")
    return parser.parse_args(arguments)


def find_device(wanted: str | None) -> Device:
    devices = present()
    if not devices:
        raise InputError("there is no OpenCL device; `tenon devices` says why")
    device = devices[0] if wanted is None else describe(wanted)
    if device not in devices:
        raise InputError(f"'{wanted}' is not among {', '.join(it['name'] for it in devices)}")
    return Device(device)


def make_report(options: argparse.Namespace) -> Report:
    def chosen(names: Iterable[str]) -> list[str]:
        parts = [part.lower() for part in options.only] or [""]
        return [name for name in names if any(part in name.lower() for part in parts)]

    cases = SMALL_CASES if options.small else CASES
    if not chosen(FAMILIES) + chosen(cases):
        raise InputError(f"no step has such a name; they are: {'; '.join([*FAMILIES, *cases])}")
    check_amount("--seconds", options.seconds)
    plan = turns.Plan(1, 1, 0, 1) if options.small else turns.Plan(5, 15, 10, 1)
    settings = Settings(find_device(options.device), options.seconds, plan, options.torch_python)
    report = Report(settings)
    steps = Steps(report, options.output)
    for name in chosen(FAMILIES):
        steps.run(name, partial(check_family, name, settings.device), report.checks)
    for name in chosen(cases):
        steps.run(name, partial(time_case, cases[name], settings), report.results)
    return report


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    try:
        report = make_report(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{report.summary()}\n\nThe whole report is in {options.output}.")
    return 1 if report.wrong() else 0


if __name__ == "__main__":
    sys.exit(main())
