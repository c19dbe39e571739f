"""Modules among threads, forks and files."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

import tenon
from tests.models import perceptron


def test_eight_threads_run_one_module(heavy):
    inputs = [heavy.sample_inputs()["x"] + offset for offset in range(8)]
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(heavy, inputs * 4))
    assert_array_equal(found, list(map(heavy, inputs)) * 4)


def test_a_forked_child_runs_or_frees_a_module(script):
    printed = script("""
        import os, sys, warnings

        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
        expected = module.run_async([x]).result()
        in_flight = [module.run_async([x]) for _ in range(5)]
        for runs in (True, False):
            if os.fork() == 0:
                if runs:
                    assert np.array_equal(module(x), expected)
                    assert np.array_equal(module.run_async([x]).result(), expected)
                del module, in_flight
                sys.exit()
            print(os.wait()[1], flush=True)
        assert np.array_equal(in_flight[-1].result(), expected)
    """)
    assert printed == "0\n0\n"


def test_a_module_saved_over_a_loaded_one_disturbs_neither(tmp_path):
    path = tmp_path / "model.so"
    compiled = [tenon.compile(perceptron(widths)) for widths in [(16, 8), (16, 32, 4)]]
    loaded = []
    for module in compiled:
        module.save(path)
        loaded.append(tenon.load(path))
    loaded[1].save(path)
    inputs = compiled[0].sample_inputs()
    for original, module in zip(compiled, loaded, strict=True):
        assert_array_equal(module.run(inputs), original.run(inputs))
    assert [file.name for file in tmp_path.iterdir()] == ["model.so"]


def test_saving_follows_a_link_keeps_the_mode_and_refuses_a_folder(pair, tmp_path):
    (tmp_path / "real.so").write_text("old")
    (tmp_path / "link.so").symlink_to("real.so")
    (tmp_path / "real.so").chmod(0o750)
    pair.save(tmp_path / "link.so")
    assert (tmp_path / "real.so").stat().st_mode & 0o777 == 0o750
    assert (tmp_path / "real.so").read_bytes() == pair._bytes()
    with pytest.raises(tenon.InputError, match="Is a directory"):
        pair.save(tmp_path)
    with pytest.raises(tenon.InputError, match="No such file or directory"):
        pair.save(tmp_path / "absent/model.so")


def test_a_save_that_runs_out_of_room_keeps_the_old_file(script):
    printed = script("""
        import os, resource

        with open("old.so", "w") as file:
            file.write("old")
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        try:
            module.save("old.so")
        except tenon.TenonError as error:
            print(error, open("old.so").read(), sorted(os.listdir()))
    """)
    assert printed == "cannot write old.so: File too large old ['heavy.so', 'old.so']\n"


def test_a_module_for_another_target_saves_and_refuses_to_run(tmp_path):
    native = tenon.compile(perceptron()).manifest["target"]["arch"]
    module = tenon.compile(perceptron(), target="aarch64" if native == "x86_64" else "x86-64-v2")
    module.save(tmp_path / "other.so")
    for use in (module.benchmark, lambda: tenon.load(tmp_path / "other.so")):
        with pytest.raises(tenon.InputError, match=f"cannot run on this {native} machine"):
            use()


def test_kernels_have_symbols_and_a_module_survives_strip(heavy, tmp_path):
    path = tmp_path / "model.so"
    heavy.save(path)
    symbols = subprocess.check_output(["nm", path], text=True)
    for kernel in heavy.kernels:
        assert re.search(rf" [tT] {re.escape(kernel.name)}\b", symbols)
    subprocess.run(["strip", path], check=True)
    inputs = heavy.sample_inputs()
    assert_array_equal(tenon.load(path).run(inputs), heavy.run(inputs))
