"""The wheels of scripts/wheel, where nothing else is, and where much else is."""

import fcntl
import os
import platform
import shutil
import subprocess
import sysconfig
import zipfile
from pathlib import Path

import onnx
import pytest

import tenon
from benchmarks import zoo
from benchmarks.environments import CACHE
from tests.models import perceptron

ROOT = Path(__file__).parents[2]
VERSIONS = ["3.11", "3.12", "3.13", "3.14"]
HAS_CONDA = any(map(shutil.which, ["micromamba", "mamba", "conda"]))

pytestmark = [pytest.mark.full, pytest.mark.skipif(not HAS_CONDA, reason="needs conda")]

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
from triton._C.libtriton import llvm
llvm.init_targets()
x = numpy.ones((64, 64), numpy.float32)
assert (torch.from_numpy(x) @ torch.from_numpy(x)).sum() == 64**3
onnx.checker.check_model(onnx.load("model.onnx"), full_check=False)
assert onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0].shape == (64, 96)
booster = xgboost.train({}, xgboost.DMatrix(x, label=x[0] * 3), num_boost_round=2)
assert abs(booster.inplace_predict(x)[0] - 3) < 0.1
""",
    "backend": """
layer, x = torch.nn.Linear(8, 4), torch.ones(2, 8)
with torch.no_grad():
    torch.testing.assert_close(torch.compile(layer, backend="tenon")(x), layer(x))
""",
    "targets": """
for target in (["x86-64-v2", "x86-64-v4"], "aarch64", "wasm32", "opencl"):
    tenon.compile("model.onnx", target=target).save("other")
try:
    tenon.compile(b"not a model")
except tenon.InputError:
    print("done")
""",
}


def run(*command, **details):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    details = {"env": environment, "stdout": subprocess.PIPE, "text": True} | details
    return subprocess.run(command, check=True, **details).stdout


def save_model(folder):
    model = onnx.shape_inference.infer_shapes(perceptron((64, 128, 96), batch=64))
    onnx.save(model, folder / "model.onnx")


def conda_python(version):
    """The one that scripts/wheel installs."""
    return CACHE / f"python{version}/bin/python"


@pytest.fixture(scope="module")
def wheel_for(tmp_path_factory):
    """Builds each wheel once, whichever of pytest's workers asks for it first."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def build(version, *flags):
        folder = shared / f"dist-{version}{''.join(flags)}"
        with open(shared / "dist.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not any(folder.glob("*.whl")):
                run(ROOT / "scripts/wheel", "--python", version, *flags, folder)
        [wheel] = folder.glob("*.whl")
        return wheel

    return build


class OldRoot:
    """A root that has the glibc and libstdc++ of RHEL 8, one Python, and no other program."""

    ENTER = """
        for path in /proc /dev "$0"; do mkdir -p ".$path"; mount --rbind "$path" ".$path"; done
        PATH=$PATH:/usr/sbin exec chroot . "$@"
    """

    def __init__(self, folder, version):
        self.folder, self.python = folder, conda_python(version)
        install = 'source "$0"; conda_install "$1" libgcc-ng=8 libstdcxx-ng=8'
        run("bash", "-c", install, ROOT / "scripts/environment", CACHE / "gcc8")
        (sysroot,) = CACHE.glob("toolchain/*/sysroot")
        shutil.copytree(sysroot / "lib64", folder / "lib64", symlinks=True)
        for library in ("libgcc_s.so.1", "libstdc++.so.6"):
            shutil.copy(CACHE / "gcc8/lib" / library, folder / "lib64")
        (folder / "tmp").mkdir()
        self.enter(self.python, "-m", "venv", "--without-pip", "/venv")
        libc = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
        assert self.enter("/venv/bin/python", "-c", libc) == "glibc 2.28\n"

    def enter(self, *command):
        private = ["unshare", "--map-root-user", "--mount", "sh", "-ec", self.ENTER]
        return run(*private, self.python.parents[1], *command, cwd=self.folder)

    def install(self, wheel):
        """The root's own pip judges the tags. Gives the names of the packages."""
        run(self.python, "-m", "pip", "download", "-q", "--dest", self.folder / "wheels", wheel)
        pip = [self.python, "-m", "pip", "--python", "/venv/bin/python", "install", "-q"]
        self.enter(*pip, "--no-compile", "--no-index", "-f", "/wheels", f"/wheels/{wheel.name}")
        installed = self.folder.glob("venv/lib/*/site-packages/*.dist-info")
        return {path.name.partition("-")[0] for path in installed}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("flags", "megabytes"), [([], 50), (["--runtime"], 2)])
def test_a_wheel_is_small_and_hides_its_libraries(wheel_for, version, flags, megabytes, tmp_path):
    wheel = wheel_for(version, *flags)
    tag = "cp" + version.replace(".", "")
    assert wheel.name.endswith(f"-{tag}-{tag}-manylinux_2_28_{platform.machine()}.whl")
    assert wheel.stat().st_size < megabytes * 1_000_000
    zipfile.ZipFile(wheel).extractall(tmp_path)
    licensed = {path.name for path in tmp_path.glob("tenon/licenses/*") if any(path.iterdir())}
    assert licensed >= ({"pybind11"} if flags else {"pybind11", "llvmdev", "libxgboost", "onnx"})
    extensions = list(tmp_path.glob("tenon/*.so"))
    assert len(extensions) == (1 if flags else 2)
    for path in extensions:
        exported = run("llvm-nm", "--dynamic", "--defined-only", "-j", path).split()
        assert exported == ["PyInit_" + path.name.partition(".")[0]]
    for path in [*tmp_path.rglob("*.so*"), tmp_path / "tenon/libexec/tenon-runner"]:
        assert str(CACHE) not in run("llvm-readelf", "--dynamic", path)


@pytest.mark.parametrize("version", VERSIONS)
def test_it_installs_compiles_tunes_and_runs_in_an_old_root(wheel_for, version, tmp_path):
    wheel = wheel_for(version)
    root = OldRoot(tmp_path, version)
    root.install(wheel)
    save_model(tmp_path)
    assert root.enter("/venv/bin/python", "-c", USES["tenon"] + USES["targets"]) == "done\n"
    root.enter("/venv/bin/tenon", "compile", "model.onnx", "--emit", "static")
    assert (tmp_path / "libmodel.a").exists()


@pytest.mark.parametrize("version", VERSIONS)
def test_the_runtime_runs_a_module_from_here_in_an_old_root(wheel_for, version, tmp_path):
    wheel = wheel_for(version, "--runtime")
    root = OldRoot(tmp_path, version)
    assert root.install(wheel) == {"numpy", "tenon_runtime"}
    module = tenon.compile(perceptron(), threads=2)
    module.save(tmp_path / "model.so")
    use = "import tenon; m = tenon.load('model.so'); print(m(**m.sample_inputs())[0].tolist())"
    expected = module(**module.sample_inputs())[0].tolist()
    assert root.enter("/venv/bin/python", "-c", use) == f"{expected}\n"


@pytest.fixture(scope="module")
def environment(wheel_for, tmp_path_factory):
    """One of conda-forge's Python, with the wheel. It borrows PyTorch and our other packages."""
    folder, version = tmp_path_factory.mktemp("venv"), sysconfig.get_python_version()
    wheel = wheel_for(version)
    run(conda_python(version), "-m", "venv", "--without-pip", folder)
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    borrowed = [sysconfig.get_path("purelib"), run(zoo.export_python(), "-c", where)]
    (folder / f"lib/python{version}/site-packages/borrowed.pth").write_text("\n".join(borrowed))
    run(folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps", wheel, "xgboost")
    return folder


def test_it_shares_a_process_with_other_engines_in_either_order(environment, tmp_path):
    save_model(tmp_path)
    for order in (["tenon", "others", "tenon", "backend"], ["others", "tenon", "others"]):
        script = "".join(USES[name] for name in [*order, "targets"])
        assert run(environment / "bin/python", "-c", script, cwd=tmp_path).endswith("done\n")


def test_tenon_add_model_finds_the_wheels_compiler(environment, tmp_path):
    save_model(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(Use C)\nfind_package(Tenon REQUIRED)\n"
        "tenon_add_model(model model.onnx)\n"
    )
    package = run(environment / "bin/tenon", "--cmake-dir").strip()
    run("cmake", "-GNinja", "-B", "build", f"-DTenon_DIR={package}", cwd=tmp_path)
    run("ninja", "-C", "build", "model_compile", cwd=tmp_path)
    assert (tmp_path / "build/model.tenon/libmodel.a").exists()
    cache = (tmp_path / "build/CMakeCache.txt").read_text()
    assert f"Tenon_EXECUTABLE:FILEPATH={environment}/bin/tenon\n" in cache
