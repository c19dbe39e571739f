"""Compiles a model with Apache TVM: its static-shape pipeline, tuned, with weights prepacked."""

import argparse
import json
from pathlib import Path
from typing import Any

import tvm
import tvm.relax.dpl
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
from tvm.s_tir import meta_schedule as ms

from benchmarks.peers.folding import folded
from benchmarks.peers.tvm_tuning import FAILED, host_target, processor_seconds, tune


def with_plain_gelu(module: Any) -> Any:
    """FastMathTransform vectorises erf, but not the one inside GELU."""
    value = relax.dpl.wildcard()

    def spelt_out(call: Any, matches: Any) -> Any:
        x = matches[value]
        half, root = (relax.const(number, "float32") for number in (0.5, 0.5**0.5))
        return x * (relax.op.erf(x * root) * half + half)

    gelu = relax.dpl.is_op("relax.nn.gelu")(value)
    module["main"] = relax.dpl.rewrite_call(gelu, spelt_out, module["main"])
    return module


def fused(model: Path, inputs: Path) -> Any:
    passes = [
        relax.transform.DecomposeOpsForInference(),
        relax.transform.CanonicalizeBindings(),
        # The schedules vectorise the last axis, and images' widths are too small and odd for that.
        relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "HWIO"]}),
        relax.transform.EliminateCommonSubexpr(),
        relax.transform.FastMathTransform(),
        relax.get_pipeline("zero"),
        relax.transform.DeadCodeElimination(),
        relax.transform.AttachAttrLayoutFreeBuffers(),
        relax.transform.DeadCodeElimination(),
    ]
    module = tvm.transform.Sequential(passes)(with_plain_gelu(from_onnx(folded(model, inputs))))
    for name, function in module.functions_items():
        if "take" in name.name_hint:  # a gather from a prepacked table gives wrong rows
            module[name] = function.without_attr("layout_free_buffers")
    return module


def scheduled(module: Any, database: Any) -> Any:
    passes = [
        relax.transform.MetaScheduleApplyDatabase(),
        relax.transform.SplitLayoutRewritePreproc(),
        relax.transform.FoldConstant(),
        relax.transform.DeadCodeElimination(),
    ]
    with database:
        return tvm.transform.Sequential(passes)(module)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "inputs", "output", "database"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--cores", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True, help="of tuning, in all runs")
    options = parser.parse_args()
    target = host_target(options.cores)
    options.database.mkdir(parents=True, exist_ok=True)
    database = ms.database.JSONDatabase(work_dir=str(options.database))
    clock = options.database / "seconds"
    spent = float(clock.read_text()) if clock.exists() else 0.0
    with target, tvm.transform.PassContext(opt_level=3):
        module = fused(options.model, options.inputs)
        start = processor_seconds()
        tasks = tune(module, target, database, options.seconds - spent)
        if spent < options.seconds:
            spent += processor_seconds() - start
            clock.write_text(str(spent))
        tvm.compile(scheduled(module, database), target).export_library(str(options.output))
    facts = {
        "tuning_seconds": spent,
        "tasks": len(tasks),
        "trials": sum(task.trials for task in tasks),
        "unscheduled": [task.extracted.task_name for task in tasks if task.best == FAILED],
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
