"""A fingerprint of the hardware. Machines that share one give times that can be compared."""

import hashlib
import platform
from dataclasses import dataclass
from pathlib import Path

from tenon import _runtime
from tenon.reports.text import counted


@dataclass(frozen=True)
class Machine:
    id: str
    cpu: str
    arch: str
    cores: int  # that the process may use

    def __str__(self) -> str:
        return f"{self.cpu}, {self.arch}, {counted(self.cores, 'core')}"


def this_machine() -> Machine:
    """The host's name stays out of it, since each CI job has another."""
    first_cpu = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    pairs = (line.partition(":") for line in first_cpu.splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    identity = ["vendor_id", "cpu family", "model", "model name", "CPU implementer", "CPU part"]
    # Of the flags, only vector extensions: the others come and go with kernel updates.
    flags = facts.get("flags", facts.get("Features", "")).split()
    vectors = sorted(flag for flag in flags if flag.startswith(("avx", "fma", "asimd", "sve")))
    sizes = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"))
    arch, cores = platform.machine(), _runtime.available_threads()
    parts = [arch, cores, *map(facts.get, identity), *vectors, *map(Path.read_text, sizes)]
    name = facts.get("model name") or f"CPU {facts.get('CPU part', 'of unknown make')}"
    return Machine(hashlib.sha256(repr(parts).encode()).hexdigest()[:12], name, arch, cores)
