"""PyTorch is gigabytes, so the cases beside this file run in the benchmarks' environment for it."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import tenon
from benchmarks.zoo import export_python

HERE = Path(__file__).parent


@pytest.mark.full
@pytest.mark.parametrize("cases", ["exported_programs.py", "compiled_models.py"])
def test_with_pytorch(cases):
    result = subprocess.run([export_python(), HERE / cases], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_checkout_has_the_entry_point_that_a_wheel_has():
    project = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]
    found = {entry.name: entry.value for entry in entry_points(group="torch_dynamo_backends")}
    assert found["tenon"] == project["entry-points"]["torch_dynamo_backends"]["tenon"]


def test_compiling_imports_no_optional_package(tmp_path):
    for name in ("torch", "onnxruntime", "scipy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported ' + __name__)")
    path = os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])
    model = HERE.parent / "samples/model.onnx"
    for command in (
        ["compile", model, "-o", "m.so"],
        ["inspect", "m.so"],
        ["bench", "m.so", "--min-time", "0"],
    ):
        subprocess.run(
            [sys.executable, "-m", "tenon", *command],
            env=os.environ | {"PYTHONPATH": path},
            cwd=tmp_path,
            check=True,
        )


def test_another_kind_of_model_is_told_to_export():
    with pytest.raises(tenon.InputError, match=r"torch\.export\.export gives, not list"):
        tenon.compile([])
