"""The cost model's inputs, as records hold them."""

import math
import re
from pathlib import Path

import pytest

import tenon
from benchmarks.synthetic import Network
from tenon import te
from tenon.tuning.session import Search, run_search
from tests.autotune.subjects import convnet, mixed, read, scan

GENERAL_COLUMNS = 36
SCHEDULES = Path(__file__).parents[2] / "schedules"


def attention():
    network = Network(1, 32, 128)
    network.attention("x", 128)
    return network.model()


def min_plus():
    x, k = te.placeholder((24, 24)), te.reduce_axis(24)
    return te.function([x], [te.compute(x.shape, lambda i, j: te.min(x[i, k] + x[k, j], k))])


@pytest.fixture
def trials(records, spoil):
    """Trials of many algorithms. None is run: even the record of a crash has features."""
    spoil(rest="crash", hardware="any")
    for target in ("native", "opencl:gpu"):
        for make in (convnet, mixed, attention, scan, min_plus):
            for task in tenon.extract_tasks(make(), target=target, threads=1):
                count = 6 if task.kind in ("conv", "matmul") else 1
                search = Search(
                    records, trials=count, tasks=[task], strategy="random", checks=False
                )
                run_search(make(), search, {"target": target, "threads": 1})
    return read(records)


def test_every_knob_has_one_column_in_all_algorithms(trials):
    """A new knob has to be added to the table in Features.cpp."""
    knobs = [dict(re.findall(r"(\w+)=(\d+)", trial["schedule"])) for trial in trials]
    sources = "".join(path.read_text() for path in SCHEDULES.rglob("*.[ch]*"))
    declared = set(re.findall(r'(?:^ *knob\(|Knob = )"(\w+)"', sources, re.MULTILINE))
    assert declared == set().union(*knobs), "add a model above that has the missing knobs"

    columns = list(zip(*(trial["features"][GENERAL_COLUMNS:] for trial in trials), strict=True))
    for name in declared:
        values = [round(100 * math.log2(int(k[name]) + 2)) if name in k else 0 for k in knobs]
        assert tuple(values) in columns, name
        columns.remove(tuple(values))
    assert not any(map(any, columns))
