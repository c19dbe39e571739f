"""Stands in for the runner's program, and spoils its jobs as a plan says.

The plan is a JSON file beside the program. It says what befalls each kind of job:

    trials: a list for the first trials; rest: the later ones
    again: a trial's second timing
    shortlist: the timing of a task's best candidates
    profile: the untuned model
    model: a comparison of whole models; a list gives one after another, and its last repeats
    hardware: the name to give for this machine
    chatters: whether every job first prints, as a driver may
"""

import array
import json
import os
import re
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

REQUEST = struct.Struct("<5q3d")
TRIAL_SECONDS = 0.016
SAMPLES, UNIT = 10, 1e-5


def simulated_time(schedule, start):
    """That of a matmul on a made-up machine, on which `start` is slow. The least is 1."""
    knobs, poor = (dict(re.findall(r"(\w+)=(\d+)", text)) for text in (schedule, start))
    accumulators = int(knobs["rows"]) * int(knobs["vectors"])
    penalties = sum(knobs[name] == poor[name] for name in ("prefetch", "prefetch_result", "unroll"))
    return max(8 / accumulators, 1) + penalties


def blocks_of(reply):
    blocks = []
    while reply:
        (size,) = struct.unpack_from("<Q", reply)
        blocks.append(reply[8 : 8 + size])
        reply = reply[8 + size :]
    return blocks


def reply_of(blocks):
    return b"".join(struct.pack("<Q", len(block)) + block for block in blocks)


def count_job(log):
    """Notes this process in `log`, and returns how many were there before."""
    with open(log, "a+") as pids:
        pids.seek(0)
        number = len(pids.readlines())
        pids.write(f"{os.getpid()}\n")
    return number


def fate_of(plan, folder, request, modules):
    _, _, _, _, times_steps, seconds, _, give_up_ratio = REQUEST.unpack(request)
    if not modules:
        return "rename" if "hardware" in plan else None
    if times_steps and len(modules) == 1:
        return plan.get("profile")
    if times_steps:
        fates = plan["model"] if isinstance(plan.get("model"), list) else [plan.get("model")]
        return fates[min(count_job(folder / "comparisons"), len(fates) - 1)]
    if give_up_ratio:
        return [*plan.get("trials", [])[count_job(folder / "pids") :], plan.get("rest")][0]
    return plan.get("again" if seconds == TRIAL_SECONDS else "shortlist")


def times_of(fate, number, module):
    """The samples of a job's module. Whatever is faulty is also made to look fastest."""
    if fate == "simulated":
        schedule = re.search(rb"tiled( \w+=\d+)+", Path(module).read_bytes())[0].decode()
        start = Path(sys.argv[0]).with_name("start")
        if not start.exists():
            start.write_text(schedule)
        return [simulated_time(schedule, start.read_text())] * SAMPLES
    if number == 0:
        return [1] * SAMPLES
    if fate == "first wins":
        return [0.1 * number] * SAMPLES
    if fate == "noisy":
        return [0.5, 1.3] * (SAMPLES // 2)
    return [{"zero": 0, "wrong": 0.01, "cut": 0.01}.get(fate, fate)] * SAMPLES


def main():
    folder = Path(sys.argv[0]).parent
    plan = json.loads((folder / "plan.json").read_text())
    reply, request, modules = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[4:]
    fate = fate_of(plan, folder, request.read_bytes(), modules)
    command = [plan["runner"], *sys.argv[1:]]
    if plan.get("chatters"):
        for stream in (sys.stdout, sys.stderr):
            print("driver: hello\n" * 100_000, file=stream, flush=True)
    if fate is None:
        os.execv(command[0], command)
    if fate == "rename":
        reply.write_bytes(reply_of([plan["hardware"].encode(), b""]))
        return
    if fate == "hang":
        time.sleep(600)
    if number := {"crash": signal.SIGSEGV, "interrupt": signal.SIGINT}.get(fate):
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)

    subprocess.run(command, close_fds=False, check=True)
    blocks = blocks_of(reply.read_bytes())
    for number, module in enumerate(modules):
        samples = [UNIT * each for each in times_of(fate, number, module)]
        steps = [sum(samples) / SAMPLES] * (len(blocks[3 * number + 1]) // 8)
        blocks[3 * number : 3 * number + 2] = (
            array.array("d", t).tobytes() for t in (samples, steps)
        )
    if fate == "wrong":
        blocks[-1] = blocks[-1][:-4] + struct.pack("<f", 1e6)
    reply.write_bytes(reply_of(blocks)[: -9 if fate == "cut" else None])


if __name__ == "__main__":
    main()
