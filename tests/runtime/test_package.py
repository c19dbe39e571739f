"""The runtime as a library for C and C++."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import tenon
from tests.missing_tools import ON_CONDA
from tests.models import Graph, perceptron

ROOT = Path(__file__).parents[2]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("package")
    output_of("cmake", "--install", ROOT / "build/runtime", "--prefix", folder / "installed")
    return shutil.move(folder / "installed", folder / "moved")


def test_the_library_is_small_and_links_only_the_system(prefix, tmp_path):
    library = tmp_path / "stripped.so"
    output_of("strip", "-o", library, prefix / "lib/libtenon_runtime.so")
    own_libstdcxx = 200_000 if ON_CONDA else 0
    assert library.stat().st_size < 500_000 + own_libstdcxx
    needed = re.findall(r"NEEDED.*\[(lib[\w+]+)", output_of("readelf", "--dynamic", library))
    assert set(needed) <= {"libc", "libm", "libstdc++", "libgcc_s", "libdl", "libpthread"}


def test_the_library_exports_the_pinned_functions_and_nothing_else(prefix):
    symbols = output_of("nm", "--dynamic", "--defined-only", prefix / "lib/libtenon_runtime.so")
    exported = set(re.findall(r" [^A] (\w+)", symbols))
    pinned = set(re.findall(r"tenon_\w+", Path(__file__).with_name("AbiTest.c").read_text()))
    assert exported == pinned


def test_a_cpp_program_builds_with_find_package(prefix, tmp_path):
    module = tenon.compile(perceptron(batch=1))
    module.save(tmp_path / "model.so")
    x = module.sample_inputs()["x"]
    source = ROOT / "tutorials/02_load_from_cpp"
    output_of("cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    printed = output_of(tmp_path / "classify", tmp_path / "model.so", *map(str, x.flat))
    assert printed.startswith(f"class {module(x)[0].argmax()} scores")


def test_tenon_add_model_finds_the_checkouts_compiler(tmp_path):
    package = f"-DTenon_DIR={ROOT}/build/python/tenon/lib/cmake/Tenon"
    output_of("cmake", "-S", ROOT / "tutorials/07_link_statically", "-B", tmp_path, package)
    cache = (tmp_path / "CMakeCache.txt").read_text()
    assert Path(re.findall("Tenon_EXECUTABLE:FILEPATH=(.*)", cache)[0]).samefile(
        ROOT / "scripts/tenon"
    )


@pytest.fixture(scope="module")
def count_allocations(prefix):
    """Gives how often runs allocate, for each size of the open batch if there are any."""
    flags = output_of("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/tenon.pc").split()
    program, path = prefix / "count", prefix / "model.so"
    output_of("cc", Path(__file__).with_name("CountAllocations.c"), *flags, "-o", program)

    def count(module, threads, *sizes):
        module.save(path)
        loading, *runs = map(int, output_of(program, path, *map(str, [threads, *sizes])).split())
        assert loading > 0
        return runs

    return count


def test_a_run_from_c_allocates_nothing(count_allocations, heavy):
    assert count_allocations(tenon.compile(perceptron()), 1) == [0]
    assert count_allocations(heavy, 2) == [0]


def test_a_run_allocates_only_for_a_new_size_beyond_the_bounds(count_allocations):
    model, sizes = perceptron(batch="batch"), [3, 3, 2000, 3, 1999, 2000]
    unbounded = count_allocations(tenon.compile(model, threads=2), 2, *sizes)
    assert [count > 0 for count in unbounded] == [True, False, True, False, False, False]
    bounded = tenon.compile(model, dims={"batch": tenon.Dim(max=2000)}, threads=2)
    assert count_allocations(bounded, 2, *sizes) == [0] * len(sizes)


def test_a_large_run_that_draws_random_numbers_allocates_nothing_within_bounds(count_allocations):
    graph = Graph()
    noise = graph.RandomUniformLike(graph.input("x", ("batch", 1000)))
    module = tenon.compile(graph.model(noise), dims={"batch": tenon.Dim(max=9000)})
    assert count_allocations(module, 1, 9000) == [0]


def test_a_state_that_is_reset_keeps_its_memory(count_allocations):
    graph = Graph()
    graph.Add(graph.input("x", ("batch", 4)), graph.input("sum", ("batch", 4)), outputs=["next"])
    model, dims = graph.model(graph.Neg("next"), "next"), {"batch": tenon.Dim(max=8)}
    module = tenon.compile(model, state={"sum": "next"}, dims=dims)
    assert count_allocations(module, 1, 3, 3)[1] == 0
