"""The row that the fitting script prints, with made-up timings."""

import re
import subprocess
from pathlib import Path

from benchmarks import machine_model

ROOT = Path(__file__).parents[2]


def test_the_row_holds_the_rates_and_compiles(monkeypatch):
    # A clock of 2 GHz, on which every probe counts one thing in two cycles.
    rates = iter([2e9])
    monkeypatch.setattr(machine_model, "best_rate", lambda work: next(rates, 1e9))
    monkeypatch.setattr(machine_model.Probes, "hand_over_cycles", lambda _, size: 100 + size / 8)
    monkeypatch.setattr(machine_model.Peaks, "bandwidth", lambda p, _: 4e9 + 8e9 * p._threads)

    row = machine_model.row("example", machine_model.fit(32 << 10, 1 << 20))

    fields = dict(re.findall(r"\.(\w+) = ([\d.]+)", row))
    expected = {"loadsPerCycle": "0.5", "fmaLatency": "2", "memoryBytesPerCycle": "6"}
    expected |= {"memoryScaling": "0.67", "crossCoreBytesPerCycle": "8"}
    assert expected.items() <= fields.items()
    source = f'#include "ir/target/MachineModel.h"\ntenon::MachineModel rows[] = {{{row}}};'
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}", "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)
