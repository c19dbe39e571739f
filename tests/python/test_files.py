import os
import subprocess
import sys

import numpy as np
import pytest

import tenon
from tenon.files import read_text, replacing, write_text
from tenon.tensors.arrays import read_arrays, write_arrays


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    return path


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(existing):
    with pytest.raises(KeyboardInterrupt), replacing(existing) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert existing.read_text() == "old"
    assert list(existing.parent.iterdir()) == [existing]


@pytest.mark.parametrize(
    ("misfortune", "message"),
    [
        ("os.kill(os.getpid(), 9)", ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", "File too large"),
    ],
)
def test_a_kill_or_a_lack_of_space_leaves_the_old_file(existing, misfortune, message):
    program = f"""
import os, resource, tenon.files
with tenon.files.replacing({str(existing)!r}) as file:
    file.write(bytes(100))
    file.flush()
    {misfortune}
    file.write(bytes(100_000))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode != 0
    assert not message or f"cannot write '{existing}': {message}" in result.stderr
    assert existing.read_text() == "old"
    assert list(existing.parent.iterdir()) == [existing]


def test_replacing_follows_a_link_and_keeps_the_mode(existing):
    existing.chmod(0o640)
    link = existing.with_name("link")
    link.symlink_to(existing)
    write_text(link, "new")
    assert link.is_symlink()
    assert (existing.read_text(), existing.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "through")
    assert os.read(reader, 100) == b"through"
    assert pipe.is_fifo()
    os.close(reader)


@pytest.mark.parametrize(("name", "cause"), [("no/file", "No such file"), (".", "Is a directory")])
def test_a_bad_place_is_named(tmp_path, name, cause):
    with pytest.raises(tenon.InputError, match=f"cannot write '.*': {cause}"):
        write_text(tmp_path / name, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_alike_however_it_was_saved(existing, encoding):
    existing.write_bytes("é\r\nb\rc\n".encode(encoding))
    assert read_text(existing) == "é\nb\nc\n"


def test_arrays_keep_any_name(existing):
    arrays = {name: np.arange(3) for name in ("file", "a/0", "a:0", "0", "é", "allow_pickle")}
    write_arrays(existing, arrays.items())
    assert list(read_arrays(existing)) == list(arrays)


def test_bad_array_files_are_named(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.zeros(100))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(tenon.InputError, match=r"x\.npy' is damaged"):
        read_arrays(path)
    np.save(path, np.array([{}]), allow_pickle=True)
    with pytest.raises(tenon.InputError, match="holds no plain arrays"):
        read_arrays(path)
    path.write_text("1, 2, 3")
    with pytest.raises(tenon.InputError, match=r"not a \.npy or \.npz file"):
        read_arrays(path)
