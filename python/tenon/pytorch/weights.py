"""Tells whether a weight still holds what it did, without reading it at each call.

A tensor's version counter misses `weight.data.mul_(2)`, and is absent in inference mode. So the
weight's storage is marked copy-on-write instead. As it has no other copy, that costs nothing; but
PyTorch clears the mark whenever it hands out a pointer that could be written through. Only then is
the storage read again.
"""

import ctypes
import hashlib
import weakref
from pathlib import Path

import torch


class Watch:
    """What is known of one storage, to all graphs alike."""

    def __init__(self) -> None:
        self.digest: bytes | None = None
        self.is_foreign = False  # its memory belongs to NumPy, say, or to other processes too


_watches: "weakref.WeakKeyDictionary[torch.UntypedStorage, Watch]" = weakref.WeakKeyDictionary()


def watch_of(weight: torch.Tensor) -> Watch:
    """With a digest of its storage now, or None if that can change without PyTorch's knowing."""
    storage = weight.untyped_storage()
    watch = _watches.get(storage) or _watches.setdefault(storage, Watch())
    if watch.is_foreign or (watch.digest and torch._C._is_cow_tensor(weight)):
        return watch
    watch.digest = None
    # PyTorch stops a storage from being resized when it lends it to NumPy.
    if storage.resizable() or _has_one_tensor(storage):
        content = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
        digest = hashlib.sha256(content).digest()
        watch.is_foreign = not (_mark(weight) or (_adopt(storage) and _mark(weight)))
        watch.digest = None if watch.is_foreign else digest
    return watch


def _has_one_tensor(storage: torch.UntypedStorage) -> bool:
    return bool(torch._C._storage_Use_Count(storage._cdata) <= 2)  # the other use is `storage`


def _mark(weight: torch.Tensor) -> bool:
    """Only memory that PyTorch allocated can be marked."""
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:
        return False
    return True


def _adopt(storage: torch.UntypedStorage) -> bool:
    """Moves a storage that is mapped from a checkpoint into PyTorch's own memory."""
    if not hasattr(storage, "_swap_data_ptr_") or not _is_private_mapping(storage.data_ptr()):
        return False
    storage._swap_data_ptr_(storage.clone())
    return True


def _is_private_mapping(address: int) -> bool:
    """Whether `address` is in a file's mapping whose writes reach neither the file nor others."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, _, _, inode = line.split()[:5]
        begin, end = (int(part, 16) for part in span.split(b"-"))
        if begin <= address < end:
            return permissions.endswith(b"p") and inode != b"0"
    return False
