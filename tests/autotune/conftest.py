import json
import sys
from pathlib import Path

import pytest

from tenon.tuning import launch


@pytest.fixture
def records(tmp_path):
    return tmp_path / "tuning.jsonl"


@pytest.fixture
def spoil(tmp_path, monkeypatch):
    """Takes a plan for faulty_runner.py, and returns the file where trials note their processes."""
    real, program = launch.RUNNER, tmp_path / "runner"
    source = Path(__file__).with_name("faulty_runner.py").read_text()
    program.write_text(f"#!{sys.executable} -IS\n{source}")
    program.chmod(0o755)
    monkeypatch.setattr(launch, "RUNNER", program)

    def follow(**plan):
        (tmp_path / "plan.json").write_text(json.dumps(plan | {"runner": str(real)}))
        for log in ("pids", "comparisons"):
            (tmp_path / log).write_text("")
        return tmp_path / "pids"

    follow()
    return follow
