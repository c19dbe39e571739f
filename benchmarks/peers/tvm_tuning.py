"""Runs MetaSchedule against the clock.

The space, the search and the cost model are MetaSchedule's. Its driver counts trials and not
seconds, starts a process for each batch, and needs hours with its default sizes. So this one takes
small batches, measures in forks, and spends its time where the model does.
"""

import importlib.util
import math
import multiprocessing
import os
import platform
import signal
import sys
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import tvm
from tvm.s_tir import meta_schedule as ms
from tvm.target import codegen

BATCH, FIRST_BATCH, MOST_FAILURES = 8, 3, 30
SEARCH = {"population_size": 32, "init_min_unmeasured": 16, "genetic_num_iters": 2}
TRIAL_LIMIT, TRIAL_SECONDS = 3, 0.015
FAILED = 1e10  # as MetaSchedule writes it


def processor_seconds() -> float:
    """This process's and its children's, so that a busy machine takes nothing from the budget."""
    return sum(os.times()[:4])


def host_target(cores: int) -> Any:
    """The target to tune for, in a process that has not yet run anything."""
    os.environ["TVM_NUM_THREADS"] = "1"  # trials are forked, which a pool would not survive
    return tvm.target.Target(
        {
            "kind": "llvm",
            "mtriple": codegen.llvm_get_system_triple(),
            "mcpu": codegen.llvm_get_system_cpu(),
            "num-cores": cores,
        }
    )


def _load_own_intrinsics() -> None:
    """MetaSchedule would parse every GPU's too, which takes over half a minute."""
    name = "tvm.s_tir.tensor_intrin"
    package = importlib.util.find_spec(name)
    assert package
    sys.modules[name] = importlib.util.module_from_spec(package)
    importlib.import_module(f"{name}.{'x86' if platform.machine() == 'x86_64' else 'arm_cpu'}")


def _build_and_time(candidate: Any, target: Any, reply: Connection) -> None:
    signal.setitimer(signal.ITIMER_PROF, TRIAL_LIMIT)
    without_packing = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)
    function = tvm.tirx.build(without_packing(candidate.sch.mod), target=target)["main"]
    # Integers may be indices, and zero is always in range.
    arguments = [
        tvm.runtime.tensor(np.full(tuple(info.shape), 0.5).astype(str(info.dtype)))
        for info in candidate.args_info
    ]
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < TRIAL_SECONDS:
        start = time.thread_time()
        function(*arguments)
        times.append(time.thread_time() - start)
    # In a virtual machine this clock may stand still for a whole run.
    reply.send(min(filter(None, times)))


def imbalance(schedule: Any, threads: int) -> float:
    """How much longer than an even split the main loop takes on that many threads."""
    anchor = tvm.s_tir.analysis.find_anchor_sblock(schedule.mod)
    loops = schedule.get_loops(schedule.get_sblock(anchor.name_hint)) if anchor else []
    if not loops:
        return 1
    outer = schedule.get(loops[0])
    parts = int(outer.extent) if outer.kind == tvm.tirx.ForKind.PARALLEL else 1
    return math.ceil(parts / threads) * threads / parts


def cost(candidate: Any, target: Any) -> float:
    """Seconds on one thread, raised if the candidate would not keep the target's cores busy."""
    context = multiprocessing.get_context("fork")
    answer, reply = context.Pipe(duplex=False)
    trial = context.Process(target=_build_and_time, args=(candidate, target, reply))
    trial.start()
    trial.join()
    if not answer.poll():
        return FAILED
    seconds: float = answer.recv()
    return seconds * (1 + imbalance(candidate.sch, int(target.attrs["num-cores"]))) / 2


@dataclass
class Task:
    extracted: Any
    database: Any
    model: Any

    def __post_init__(self) -> None:
        self._workload = self.database.commit_workload(self.extracted.dispatched[0])
        records = self.database.get_top_k(self._workload, 1 << 30)
        self.best = min((float(record.run_secs[0]) for record in records), default=FAILED)
        self.trials, self.exhausted = len(records), False
        self._search: Any = None

    @property
    def promise(self) -> float:
        return float(self.extracted.weight * self.best / math.sqrt(self.trials))

    def sample(self) -> None:
        """Tries random schedules, until one works."""
        while self.best == FAILED and self.trials < MOST_FAILURES and not self.exhausted:
            self._measure(self._context("replay-trace", FIRST_BATCH))

    def evolve(self) -> None:
        strategy = ms.search_strategy.EvolutionarySearch(**SEARCH)
        self._search = self._search or self._context(strategy, BATCH)
        self._measure(self._search)

    def _context(self, strategy: Any, batch: int) -> Any:
        context = ms.TuneContext(
            self.extracted.dispatched[0],
            target=self.extracted.target,
            space_generator="post-order-apply",
            search_strategy=strategy,
            num_threads=1,
        )
        context.pre_tuning(1 << 30, batch, database=self.database, cost_model=self.model)
        return context

    def _measure(self, context: Any) -> None:
        candidates = list(context.generate_measure_candidates() or ())
        if not candidates:
            self.exhausted = True
            return
        target = self.extracted.target
        costs = [cost(candidate, target) for candidate in candidates]
        for candidate, seconds in zip(candidates, costs, strict=True):
            if seconds < FAILED:
                trace, arguments = candidate.sch.trace, candidate.args_info
                record = ms.database.TuningRecord(
                    trace, self._workload, [seconds], target, arguments
                )
                self.database.commit_tuning_record(record)
        results = [ms.runner.RunnerResult([seconds], None) for seconds in costs]
        context.notify_runner_results(candidates, results)
        self.model.update(context, candidates, results)
        self.best, self.trials = min(self.best, *costs), self.trials + len(costs)


def tune(module: Any, target: Any, database: Any, seconds: float) -> list[Task]:
    workloads = [
        extracted
        for extracted in ms.relax_integration.extract_tasks(module, target)
        # A reshape becomes a view, unless it is scheduled.
        if not tvm.relax.analysis.has_reshape_pattern(extracted.dispatched[0]["main"])
    ]
    return tune_tasks(workloads, database, seconds)


def tune_tasks(workloads: list[Any], database: Any, seconds: float) -> list[Task]:
    """Gives every task a schedule, however long that takes, and uses any time left to improve."""
    _load_own_intrinsics()
    deadline = processor_seconds() + seconds
    model = ms.cost_model.XGBModel(
        num_tuning_cores=1, num_warmup_samples=2 * BATCH, early_stopping_rounds=5
    )
    tasks = [Task(extracted, database, model) for extracted in workloads]
    for task in tasks:
        task.sample()
    while processor_seconds() < deadline:
        open_tasks = [task for task in tasks if task.best < FAILED and not task.exhausted]
        if not open_tasks:
            break
        max(open_tasks, key=lambda task: task.promise).evolve()
    return tasks
