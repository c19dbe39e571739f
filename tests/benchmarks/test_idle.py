"""An engine that has answered must leave the cores to the next."""

import os
import sys

from tenon.comparison.worker import Worker

SPINNER = """
import ctypes, threading
from tenon.comparison import subject

libc, lock = ctypes.CDLL(None), ctypes.c_int()
libc.pthread_spin_init(ctypes.byref(lock), 0)
libc.pthread_spin_lock(ctypes.byref(lock))

class Pool:
    def run(self):
        threading.Thread(target=libc.pthread_spin_lock, args=[ctypes.byref(lock)]).start()
        threading.Timer(0.1, self.rest).start()
        self.spinning = True

    def rest(self):
        self.spinning = False
        libc.pthread_spin_unlock(ctypes.byref(lock))

    def is_spinning(self):
        return self.spinning

subject.serve(Pool())
"""


def test_a_worker_answers_only_once_its_threads_rest():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with Worker([sys.executable, "-c", SPINNER], environment) as worker:
        worker.call("run")
        assert not worker.call("is_spinning")
