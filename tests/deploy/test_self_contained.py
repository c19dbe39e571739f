"""The wheel of scripts/wheel, where nothing else is, and where much else is."""

import os
import platform
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import onnx
import pytest

from benchmarks import zoo
from tests.models import perceptron

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.full

USES = {
    "tenon": """
import tenon
tenon.tune("model.onnx", records="records.jsonl", trials=48, strategy="xgboost")
module = tenon.compile("model.onnx", records="records.jsonl")
assert "site-packages" in tenon.__file__
assert any(kernel.tuned for kernel in module.kernels)
assert tenon.verify("model.onnx", module).passed
""",
    "others": """
import torch, onnx, onnxruntime, xgboost, numpy
x = numpy.ones((64, 64), numpy.float32)
assert (torch.from_numpy(x) @ torch.from_numpy(x)).sum() == 64**3
onnx.checker.check_model(onnx.load("model.onnx"), full_check=False)
assert onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0].shape == (64, 96)
booster = xgboost.train({}, xgboost.DMatrix(x, label=x[0] * 3), num_boost_round=2)
assert abs(booster.inplace_predict(x)[0] - 3) < 0.1
""",
}


def run(*command, **details):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    details = {"env": environment, "stdout": subprocess.PIPE, "text": True} | details
    return subprocess.run(command, check=True, **details).stdout


def save_model(folder):
    model = onnx.shape_inference.infer_shapes(perceptron((64, 128, 96), batch=64))
    onnx.save(model, folder / "model.onnx")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return Path(run(ROOT / "scripts/wheel", tmp_path_factory.mktemp("dist")).splitlines()[-1])


@pytest.fixture
def root(tmp_path):
    """This release of Debian, with Python and nothing else."""
    if os.geteuid() != 0:
        pytest.skip("debootstrap and chroot need root")
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    flags = ["--variant=minbase", "--include=python3-venv"]
    # In a namespace of its own, so that no mount outlives it.
    run("unshare", "--mount", "debootstrap", *flags, release, tmp_path / "root")
    return tmp_path / "root"


def test_it_installs_compiles_tunes_and_runs_in_a_root_with_only_python(wheel, root):
    for tool in ("*LLVM*", "*xgboost*", "cc", "gcc", "clang*", "ld", "libgomp*"):
        assert not [path for path in (root / "usr").rglob(tool) if not path.is_dir()]
    run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", root / "wheels", wheel)
    save_model(root)
    (root / "use.py").write_text(USES["tenon"])
    script = """
        mount -t proc proc /proc
        python3 -m venv /venv
        /venv/bin/pip install --quiet --no-index --find-links /wheels tenon-compiler
        /venv/bin/python use.py
        for target in native aarch64 wasm32; do
            /venv/bin/tenon compile model.onnx --target $target -o $target
        done
        /venv/bin/tenon compile model.onnx --emit static
        /venv/bin/tenon verify model.onnx native
    """
    inside = ["unshare", "--mount", "chroot", root, "sh", "-ec", script]
    assert "The outputs match" in run(*inside, env={"PATH": "/usr/sbin:/usr/bin"})


def test_it_shares_a_process_with_other_engines_in_either_order(wheel, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    python, (packages,) = tmp_path / "venv/bin/python", tmp_path.glob("venv/lib/*/site-packages")
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    borrowed = [sysconfig.get_path("purelib"), run(zoo.export_python(), "-c", where)]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    run(python, "-m", "pip", "install", "--quiet", "--no-deps", wheel, "xgboost")
    save_model(tmp_path)
    for order in (["tenon", "others", "tenon"], ["others", "tenon", "others"]):
        script = "".join(USES[name] for name in order) + "print('done')"
        assert run(python, "-c", script, cwd=tmp_path).endswith("done\n")
