"""TVM: the fastest schedule that MetaSchedule finds, driven as for whole models."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import tvm
from tvm import te
from tvm.s_tir import meta_schedule as ms

from benchmarks.peers import tvm_tuning
from benchmarks.programs import serving
from benchmarks.programs.catalog import Program, traced

FUNCTIONS = SimpleNamespace(abs=te.abs, exp=te.exp, minimum=te.min)


def search(program: Program, folder: Path, threads: int, seconds: float) -> dict[str, Any]:
    target = tvm_tuning.host_target(threads)
    tensors = traced(te, FUNCTIONS, program, lambda extent: te.reduce_axis((0, extent)))
    module = tvm.IRModule({"main": te.create_prim_func(tensors)})
    database = ms.database.JSONDatabase(work_dir=str(folder))
    workload = SimpleNamespace(dispatched=[module], target=target, weight=1)
    (task,) = tvm_tuning.tune_tasks([workload], database, seconds)
    schedule = database.query_schedule(module, target, "main")
    tvm.tirx.build(schedule.mod, target=target).export_library(str(folder / "program.so"))
    return {"trials": task.trials}


def load(program: Program, folder: Path, threads: int) -> serving.Run:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    function = tvm.runtime.load_module(str(folder / "program.so"))["main"]
    arrays = [*program.arrays(), np.empty(program.shape, np.float32)]
    tensors = [tvm.runtime.tensor(array) for array in arrays]

    def run() -> Any:
        function(*tensors)
        return tensors[-1]

    return run


if __name__ == "__main__":
    serving.main(search, load)
