"""`for_device`: the ways to name a device, and what a module for it keeps to."""

import json

import onnx
import pytest

import tenon
from benchmarks.synthetic import matmuls
from tenon.devices.lookup import present
from tenon.devices.shipped import SHIPPED
from tests.models import perceptron

SMALL_GPU = {
    "name": "Kleine Grafik ü",
    "type": "gpu",
    "compute_units": 8,
    "local_memory_bytes": 4096,
    "max_work_group": 96,
}
SOME_CPU = SMALL_GPU | {"name": "Some CPU", "type": "cpu"}


def target_of(device, target="opencl"):
    return tenon.compile(perceptron(), target=target, for_device=device).manifest["target"]


def largest_group(module):
    return max(step["work_group"] for step in module.manifest["variants"][0]["kernels"])


def test_a_module_for_no_device_in_particular_has_small_groups():
    module = tenon.compile(matmuls(512, 256, 1024), target="opencl:gpu")
    assert largest_group(module) == 32
    assert "for_device" not in module.manifest["target"]


def test_a_module_keeps_to_the_limits_of_its_device(tmp_path):
    model = matmuls(4096, 256, 1024)
    assert largest_group(tenon.compile(model, target="opencl", for_device="a100")) > 32
    module = tenon.compile(model, target="opencl", for_device=SMALL_GPU, dump=tmp_path)
    assert largest_group(module) <= 64
    source = next(tmp_path.glob("*kernels.cl")).read_text()
    assert 4 * int(source.partition("__local float memory[")[2].partition("]")[0] or 0) <= 4096


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_description_compiles(name):
    target = target_of(name)
    assert (target["prefers"], target["for_device"]) == ("gpu", SHIPPED[name]["name"])


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("RTX 4090", "nvidia-rtx-4090"),
        ("gfx1030", "amd-radeon-rx-6800-xt"),
        ("Arc A770", "intel-arc-a770"),
    ],
)
def test_a_shipped_description_is_found_by_a_part_of_its_name(given, name):
    assert SHIPPED[name]["name"] in target_of(given)["for_device"]


def test_a_device_here_is_found_as_at_load():
    device = present()[0]
    for given in (None, device["index"], device["type"], device["name"][:7].upper()):
        assert target_of(given)["for_device"] == device["name"]
    assert target_of(device["platform"], "opencl:gpu")["prefers"] == "gpu"


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_list_from_another_machine_gives_its_best_device(command, tmp_path, encoding, newline):
    listed = command("devices", "--json").json
    listed["opencl"] = [
        it | {"index": at} for at, it in enumerate([SOME_CPU, SHIPPED["mali-g610"], SMALL_GPU])
    ]
    text = json.dumps(listed | {"opencl_preferred": 2}, indent=2, ensure_ascii=False)
    (tmp_path / "my devices.txt").write_text(text, encoding, newline=newline)
    onnx.save(perceptron(), "model.onnx")
    flags = "--target", "opencl", "--for-device", "my devices.txt"
    assert command("compile", "model.onnx", "-o", "model.so", *flags).status == 0
    assert tenon.load("model.so").manifest["target"]["for_device"] == SMALL_GPU["name"]


def test_a_radeon_is_found_by_its_board_before_a_cpu_of_that_name(monkeypatch):
    cpu = SOME_CPU | {"index": 0, "name": "Ryzen 7 with Radeon Graphics", "board": ""}
    gpu = SMALL_GPU | {"index": 1, "name": "gfx1030", "board": "AMD Radeon RX 6800 XT"}
    listed = {"opencl": [it | {"platform": ""} for it in (cpu, gpu)], "opencl_preferred": 1}
    monkeypatch.setattr(tenon._runtime, "devices", lambda: json.dumps(listed))
    assert target_of("Radeon")["for_device"] == "gfx1030"


def test_an_older_list_gives_its_first_gpu():
    listed = {"opencl": [SOME_CPU, SMALL_GPU]}
    for given in (listed, json.dumps(listed)):
        assert target_of(given)["for_device"] == SMALL_GPU["name"]
    assert target_of(SOME_CPU)["prefers"] == "cpu"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("voodoo", "no OpenCL device matches 'voodoo'\n  here: 0: .*\n  described: nvidia-t4"),
        ("adreno-7", "several descriptions do; name one of adreno-730, adreno-740"),
        ("absent.json", "cannot read 'absent.json'"),
        ('{"opencl": [', "is not JSON"),
        ({"opencl": [], "opencl_error": "no loader"}, "lists no OpenCL device: no loader"),
        ({"opencl": 3}, "does not describe a device"),
        ({"name": "x", "type": "gpu"}, "lacks compute_units, local_memory_bytes, max_work_group"),
        (SMALL_GPU | {"max_work_group": 0}, "max_work_group in for_device must be a whole number"),
        (SMALL_GPU | {"name": 7}, "name in for_device must be a str"),
        (SMALL_GPU | {"type": "CPU"}, """type in for_device must be "gpu" or "cpu", not 'CPU'"""),
        (True, "must be a name, an index, a file or a dict"),
    ],
)
def test_a_bad_description_says_why(given, message):
    with pytest.raises(tenon.InputError, match=message):
        target_of(given)


def test_a_device_must_suit_the_target():
    with pytest.raises(tenon.InputError, match="the target must be opencl"):
        target_of("a100", "native")
    with pytest.raises(tenon.InputError, match="opencl:cpu is for a CPU"):
        target_of(SMALL_GPU, "opencl:cpu")
