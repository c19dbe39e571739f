"""Exports recorded runs as Google Benchmark's JSON."""

from datetime import UTC, datetime
from typing import Any

from tenon.track.history import Run


def google_benchmark(runs: list[Run]) -> dict[str, Any]:
    """In the layout of Google Benchmark's --benchmark_format=json, with a repetition a sample."""
    last = runs[-1]
    context = {
        "date": datetime.fromtimestamp(last.recorded, UTC).isoformat(),
        "host_name": last.machine.id,
        "executable": "tenon track record",
        "num_cpus": last.machine.cores,
        "commit": last.commit.id,
        "json_schema_version": 1,
    }
    benchmarks = []
    for run in runs:
        for family, (case, result) in enumerate(run.cases.items()):
            name = case if len(runs) == 1 else f"{case}/{run.commit.short}"
            benchmarks += [
                {
                    "name": name,
                    "family_index": family,
                    "per_family_instance_index": 0,
                    "run_name": name,
                    "run_type": "iteration",
                    "repetitions": len(result.samples),
                    "repetition_index": index,
                    "threads": result.threads,
                    "iterations": 1,
                    # Only wall time is measured, but readers of the format need both.
                    "real_time": seconds * 1e9,
                    "cpu_time": seconds * 1e9,
                    "time_unit": "ns",
                    "compile_seconds": result.compile_seconds,
                    **result.figures,
                }
                for index, seconds in enumerate(result.samples)
            ]
    return {"context": context, "benchmarks": benchmarks}
