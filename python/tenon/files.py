"""Reads and replaces files, so that a failure names the file and damages nothing."""

import errno
import io
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tenon.errors import InputError, TenonError

FilePath = str | os.PathLike[str]

_CALLERS_FAULT = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ELOOP),
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.ENAMETOOLONG),
}


@contextmanager
def explained(action: str, path: FilePath) -> Iterator[None]:
    """Turns the system's errors into Tenon's: "cannot ACTION 'PATH': why"."""
    try:
        yield
    except OSError as error:
        kind = InputError if error.errno in _CALLERS_FAULT else TenonError
        raise kind(f"cannot {action} '{path}': {error.strerror or error}") from error


def path_from_text(text: str) -> str:
    """The path that a UTF-8 file spells as `text`, whatever the locale's encoding is."""
    return os.fsdecode(text.encode())


def path_as_text(path: FilePath) -> str:
    """The reverse of `path_from_text`, for a path that goes into a UTF-8 file or library."""
    return os.fsencode(path).decode(errors="backslashreplace")


def read_bytes(path: FilePath) -> bytes:
    with explained("read", path):
        return Path(path).read_bytes()


def read_text(path: FilePath) -> str:
    """With any line ending. Release 0.1.0 read suite files in UTF-16 too, so this must."""
    content = read_bytes(path)
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """An empty file, which takes the place of `path` and its mode only if the block ends well."""
    with explained("write", path):
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe is written to, and must not be replaced.
            with open(path, "wb") as device, tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                shutil.copyfileobj(file, device)
        else:
            with _staged(Path(os.path.realpath(path))) as file:
                yield file


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def _copy_permissions(old: Path, new: int) -> None:
    with suppress(FileNotFoundError):
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # only where this user may
                os.fchown(new, owner, group)
        os.fchmod(new, status.st_mode & 0o777)


@contextmanager
def _staged(path: Path) -> Iterator[IO[bytes]]:
    """A new file in the folder of `path`, which is renamed over it at the end."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    name = f".tenon-{secrets.token_hex(8)}"
    try:
        # A file with no name leaves nothing behind after a kill, but not all systems have them.
        try:
            descriptor = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o666, dir_fd=folder)
        except OSError:
            descriptor = os.open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666, dir_fd=folder)
        with open(descriptor, "w+b") as file:
            _copy_permissions(path, descriptor)
            yield file
            file.flush()
            os.fsync(descriptor)
            if os.fstat(descriptor).st_nlink == 0:
                os.link(f"/proc/self/fd/{descriptor}", name, dst_dir_fd=folder)
        os.replace(name, path.name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(OSError):
            os.unlink(name, dir_fd=folder)
        os.close(folder)
