"""Shows that two builds of Tenon generate the same kernels, and lists those that differ.

    scripts/python -m benchmarks.same_code --other ../before/build/python

It compares each kernel's count of tasks, and its assembly with its constants or its OpenCL C.
Serial numbers in names and labels are ignored, so one changed kernel does not implicate the rest.
The exit status is 1 if any kernel differs.
"""

import argparse
import difflib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import tenon
from benchmarks import zoo

TARGETS = ["x86-64-v3", "native", "aarch64", "wasm32", "opencl:gpu", "opencl:cpu"]
MODELS = [*zoo.GROUPS["table"], "bert-90-16x1"]

_FUNCTION = re.compile(r"^([\w.]+):\n(.*?)^(?:\.Lfunc_end\d+:|\tend_function)", re.M | re.S)
_TABLE = re.compile(
    r"^(\.L(?:CPI|JTI)\d+_\d+):\n((?:\t\.(?:byte|short|long|quad|zero|[hx]?word)\t.*\n)+)", re.M
)
_LABEL = re.compile(r"(\.L[A-Za-z]+)\d+(_\d+)")


class Kernel(NamedTuple):
    name: str
    nodes: tuple[str, ...]  # of the first step that launches it
    code: str


def machine_code(assembly: str) -> Iterator[tuple[str, str]]:
    """The name and the text of each function, followed by the constants that it loads."""
    tables = dict(_TABLE.findall(assembly))
    assembly = re.sub(r"^\.L(?:CPI|JTI)\d+_\d+:\n", "", assembly, flags=re.M)
    for name, body in _FUNCTION.findall(assembly):
        used = dict.fromkeys(re.findall(r"\.L(?:CPI|JTI)\d+_\d+", body))
        text = body + "".join(f"{label}:\n{tables[label]}" for label in used)
        yield name, _LABEL.sub(r"\1\2", text)


def opencl_code(source: str) -> Iterator[tuple[str, str]]:
    """The name and the text of each kernel, followed by the macros that all share."""
    prelude, *kernels = source.split("\n__kernel ")
    for text in kernels:
        yield re.findall(r"^void (\w+)\(", text, re.M)[0], text + prelude


def kernels_in(dump: Path) -> list[Kernel]:
    code: dict[str, str] = {}
    for path in dump.glob("*kernels.s"):
        code.update(machine_code(path.read_text()))
    for path in dump.glob("*kernels.cl"):
        code.update(opencl_code(path.read_text()))

    [manifest] = dump.glob("*manifest.json")
    kernels: dict[str, Kernel] = {}
    for variant in json.loads(manifest.read_text())["variants"]:
        for step in variant["kernels"]:
            name = step["name"]
            text = f"{step['tiles']} tasks\n{code[name].replace(name, 'KERNEL')}"
            kernels.setdefault(name, Kernel(name, tuple(step["nodes"]), text))
    return list(kernels.values())


def compile_with(package: Path, model: Path, target: str, threads: int) -> list[Kernel]:
    """`package` is the folder that holds a build's `tenon`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tenon", "compile", str(model.resolve()), "-o", "module"]
        command += ["--target", target, "--threads", str(threads), "--dump", "dump"]
        environment = os.environ | {"PYTHONPATH": str(package)}
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        if result.returncode:
            sys.exit(f"{package} cannot compile {model}:\n{result.stderr.decode()}")
        return kernels_in(Path(folder, "dump"))


def without_equal(kernels: list[Kernel], others: list[Kernel]) -> list[Kernel]:
    known = {other.code for other in others}
    return [kernel for kernel in kernels if kernel.code not in known]


def differences(ours: list[Kernel], theirs: list[Kernel], show_code: bool) -> Iterator[str]:
    """Pairs the kernels that have no equal by the nodes that they compute."""
    unpaired = without_equal(theirs, ours)
    for kernel in without_equal(ours, theirs):
        other = next((other for other in unpaired if other.nodes == kernel.nodes), None)
        if other is None:
            yield f"  only in this build: {kernel.name}"
            continue
        unpaired.remove(other)
        yield f"  differs: {kernel.name} ({', '.join(kernel.nodes[:2])})"
        if show_code:
            lines = other.code.splitlines(), kernel.code.splitlines()
            yield from difflib.unified_diff(*lines, "other", "this", lineterm="")
    for other in unpaired:
        yield f"  only in the other build: {other.name}"


def package_folder(word: str) -> Path:
    if not Path(word, "tenon/__init__.py").exists():
        raise argparse.ArgumentTypeError(f"there is no package 'tenon' in {word}")
    return Path(word).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    zoo.add_arguments(parser)
    parser.set_defaults(models=[MODELS])
    add = parser.add_argument
    add("--other", type=package_folder, required=True, help="the other build's Python path")
    add("--target", action="append", help=f"may be repeated (default {', '.join(TARGETS)})")
    add("--threads", type=int, default=2, help="what schedules are chosen for (default 2)")
    add("--diff", action="store_true", help="show how the code differs")
    options = parser.parse_args()

    packages = Path(tenon.__file__).parents[1], options.other
    all_same = True
    for name in zoo.chosen(options):
        model = zoo.fetch(name, options.exporter)
        for target in options.target or TARGETS:
            ours, theirs = (compile_with(path, model, target, options.threads) for path in packages)
            same = len(ours) - len(without_equal(ours, theirs))
            lines = list(differences(ours, theirs, options.diff))
            summary = f"{model.stem}, {target}: {same} of {len(ours)} kernels are the same"
            print(summary, *lines, sep="\n", flush=True)
            all_same &= not lines
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
