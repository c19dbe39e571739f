"""Stands in for the runner's program, and spoils its jobs as a plan says.

The plan is a JSON file beside the program. "trials" lists what befalls each trial in
turn, "rest" the later ones, "finals" the finalists' contests, and "model" those of the whole model.
"""

import array
import json
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path


def blocks_of(reply):
    blocks = []
    while reply:
        (size,) = struct.unpack_from("<Q", reply)
        blocks.append(reply[8 : 8 + size])
        reply = reply[8 + size :]
    return blocks


def fate_of(plan, folder, request, modules):
    _, _, _, times_steps, _, _, give_up_ratio = struct.unpack("<4q3d", request)
    if times_steps:
        return plan.get("model") if modules > 1 else None
    if not give_up_ratio:
        return plan.get("finals")
    with open(folder / "pids", "a+") as pids:
        pids.seek(0)
        number = len(pids.readlines())
        pids.write(f"{os.getpid()}\n")
    return [*plan.get("trials", [])[number:], plan.get("rest")][0]


def main():
    folder = Path(sys.argv[0]).parent
    plan = json.loads((folder / "plan.json").read_text())
    fate = fate_of(plan, folder, Path(sys.argv[1]).read_bytes(), len(sys.argv) - 3)
    command = [plan["runner"], *sys.argv[1:]]
    if fate is None:
        os.execv(command[0], command)
    if fate == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fate == "hang":
        time.sleep(600)

    blocks = blocks_of(subprocess.run(command, stdout=subprocess.PIPE, close_fds=False).stdout)
    # A number scales the challengers' times. Whatever is faulty is also made to look fastest.
    scale = {"zero": 0, "wrong": 0.01, "cut": 0.01}.get(fate, fate)
    for first in range(3, len(blocks), 3):
        for times in (0, 1):
            scaled = [scale * seconds for seconds in array.array("d", blocks[times])]
            blocks[first + times] = array.array("d", scaled).tobytes()
    if fate == "wrong":
        blocks[-1] = blocks[-1][:-4] + struct.pack("<f", 1e6)
    reply = b"".join(struct.pack("<Q", len(block)) + block for block in blocks)
    sys.stdout.buffer.write(reply[:-9] if fate == "cut" else reply)


main()
