"""Tenon in a process that exits or forks while a thread uses it, or whose Python lacks parts."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import tenon
from tests.models import Graph, perceptron

# What conda-forge's Python lacks, since it is built for an old glibc.
ABSENT = r"memfd_create|MFD_|copy_file_range|pidfd|P_PIDFD|RWF_|_SEAL|EPOLLEXCLUSIVE|MADV_FREE"


@pytest.fixture
def script(tmp_path):
    """Runs Python in a new process, beside model.onnx. Returns what it prints."""
    onnx.save(perceptron(), tmp_path / "model.onnx")

    def run(source):
        source = "import os, sys, threading, time\n" + textwrap.dedent(source)
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


@pytest.mark.parametrize(
    "work",
    [
        "tenon.compile('model.onnx')",
        "tenon.extract_tasks('model.onnx')",
        "tenon.tune('model.onnx', 'r.jsonl', trials=2, callback=lambda trial: ready.set())",
        "module.benchmark(0.01)",
    ],
)
def test_exiting_while_a_daemon_thread_works(script, work):
    script(f"""
        import tenon

        module, ready = tenon.compile("model.onnx"), threading.Event()

        def work():
            while True:
                {work}
                ready.set()

        threading.Thread(target=work, daemon=True).start()
        ready.wait()
        time.sleep(0.01)
    """)


def test_exit_stops_a_daemons_compile_and_lets_the_main_thread_compile(script):
    printed = script("""
        import atexit

        @atexit.register  # before Tenon's handler, so it runs after that
        def last():
            thread.join()
            print(len(tenon.compile("model.onnx").kernels))

        import tempfile, tenon

        def work():
            def progress(*report):
                ready.set()
                time.sleep(0.2)

            try:
                with tempfile.TemporaryFile() as file:
                    tenon.compilation.compile_into(file.fileno(), "model.onnx", {}, progress)
            except SystemExit:
                print("stopped")

        ready, thread = threading.Event(), threading.Thread(target=work, daemon=True)
        thread.start()
        ready.wait()
    """)
    assert printed == "stopped\n2\n"


def test_a_fork_waits_for_every_lazy_import(script, tmp_path):
    """Any other import after `import tenon` has a lock that a child could inherit."""
    graph = Graph()
    half = graph.model(graph.Identity(graph.input("x", (2,), ml_dtypes.bfloat16)))
    tenon.compile(half).save(tmp_path / "half.so")
    np.savez(tmp_path / "x.npz", x=np.ones((4, 16), np.float32))
    printed = script("""
        import tenon

        class Spy:
            def find_spec(self, name, *unused):
                if not tenon.process._importing._is_owned():
                    print(name)

        sys.meta_path.insert(0, Spy())
        tenon.load("half.so").sample_inputs()
        module = tenon.compile("model.onnx")
        module.run_async(module.sample_inputs()).result()
        module.save("model.so")
        str(module.benchmark(0, "x.npz")), str(module.profile(0))
        tenon.compare("model.so", module, max_seconds=0)
        tenon.verify("model.onnx", module)
        tenon.prune("model.onnx")
        tenon.tune("model.onnx", "r.jsonl", trials=1)
    """)
    assert printed == ""


def test_a_child_forked_during_a_lazy_import_can_use_the_module(script, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import __main__, time\n__main__.importing.set()\ntime.sleep(0.3)\ndone = True"
    )
    printed = script("""
        import signal
        from tenon.process import import_lazily

        importing = threading.Event()
        threading.Thread(target=import_lazily, args=["slow"]).start()
        importing.wait()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(not import_lazily("slow").done)
        print(os.wait()[1])
    """)
    assert printed == "0\n"


def test_a_child_forked_during_the_first_run_can_run(script):
    """A compiled module is loaded by its first run."""
    printed = script("""
        import signal, tenon

        module = tenon.compile("model.onnx")
        inputs = module.sample_inputs()

        def fork_after(delay):
            threading.Thread(target=lambda: module.run_async(inputs).result()).start()
            time.sleep(delay)
            if os.fork() == 0:
                signal.alarm(30)
                module.run_async(inputs).result()
                os._exit(0)
            return os.wait()[1]

        for attempt in range(40):  # each in a process that has run nothing yet
            if os.fork() == 0:
                os._exit(fork_after(attempt % 10 * 1e-4) != 0)
            assert os.wait()[1] == 0
    """)
    assert printed == ""


def test_a_child_forked_during_a_compile_can_compile_and_exit(script):
    printed = script("""
        import glob, signal, tenon

        os.environ["TMPDIR"] = os.getcwd()

        def work():
            while True:
                tenon.compile("model.onnx")

        threading.Thread(target=work, daemon=True).start()
        for _ in range(3):
            while not glob.glob("tenon-*/0.o"):  # the linker, which has a lock, is at work
                time.sleep(0.0005)
            if os.fork() == 0:
                signal.alarm(60)
                tenon.compile("model.onnx")
                sys.exit()
            print(os.wait()[1], flush=True)
    """)
    assert printed == "0\n" * 3


def test_compiling_on_a_python_that_lacks_memfd_create(script):
    script("""
        vars(os).pop("memfd_create", None)
        import tenon

        assert tenon.verify("model.onnx")
    """)


def test_no_source_uses_what_conda_forges_python_lacks():
    use = re.compile(rf"(?<!`)\b(os|fcntl|signal|select|mmap)\.\w*({ABSENT})")
    sources = (Path(__file__).parents[2] / "python/tenon").rglob("*.py")
    assert [path.name for path in sources if use.search(path.read_text("utf-8"))] == []


def test_importing_stays_light(script):
    """Benchmarks measure the memory of processes that import `subject`."""
    printed = script("""
        import tenon, tenon.commands, tenon.comparison.subject

        tenon.commands.make_parser()
        print(*{"tenon._compiler", "onnx", "onnxruntime", "scipy", "tqdm"} & set(sys.modules))
    """)
    assert printed == "\n"
