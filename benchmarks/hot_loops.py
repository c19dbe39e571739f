"""Finds the hot loops in a kernel's assembly, and asks `llvm-mca` how fast a CPU would run them."""

import re
import subprocess
from collections.abc import Iterator

# A vector register's way to or from the stack, on x86 and on Arm.
SPILL = r"mm\d+, -?\d*\(%rsp\)|\(%rsp\), %[xyz]mm|[qd]\d+, \[sp"

_STORE = re.compile(r"^ ((vp?mov|vextract)\w+ (\$\d, )?%[xyz]mm\d+, .*\)$|st\w+ .*$)", re.MULTILINE)
_ROUNDS = 30


def innermost_loops(assembly: str) -> Iterator[str]:
    """The blocks that jump back to their own label."""
    parts = re.split(r"^(\.LBB\w+):", assembly, flags=re.MULTILINE)
    for label, block in zip(parts[1::2], parts[2::2], strict=True):
        if back := re.search(rf"{label}$", block, flags=re.MULTILINE):
            yield block[: back.start()]


def accumulating_loops(assembly: str) -> Iterator[str]:
    """The innermost loops that store nothing but spills. Others are epilogues or transforms."""
    for loop in innermost_loops(assembly.expandtabs(1)):
        if all(re.search(SPILL, store[0]) for store in _STORE.finditer(loop)):
            yield loop


def modelled_cycles(loop: str, target: str, cpu: str) -> float:
    """For one round of the loop, with every load from L1."""
    triple = "aarch64" if target.startswith("aarch64") else "x86_64"
    command = ["llvm-mca", f"-mtriple={triple}", f"-mcpu={cpu}", f"-iterations={_ROUNDS}"]
    body = loop.rpartition("\n")[0]  # without the jump
    report = subprocess.check_output(command, input=body, text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / _ROUNDS
