"""stalling.py CASE: marks steps, and does what CASE says once the agent is between windows."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time

import fake_cuda

import tpagent

STALL_SECONDS = 0.4
kernel = fake_cuda.kernel("k")
made = 0


def step(trouble=None, seconds=0.002, tokens=8):
    global made
    made += 1
    with tpagent.step(tokens=tokens):
        if seconds:
            fake_cuda.launch(kernel)
            time.sleep(seconds)
        if trouble:
            trouble()


def steps(count):
    for _ in range(count):
        step()


def sleeping():
    time.sleep(STALL_SECONDS)


def computing():
    deadline = time.monotonic() + STALL_SECONDS
    while time.monotonic() < deadline:
        sum(range(100))


class SlowToFree:
    def __del__(self):
        computing()


def collecting():
    cycle = SlowToFree()
    cycle.itself = cycle
    del cycle
    gc.collect()


def holding():
    sum(range(40_000_000))


def contending():
    holder = threading.Thread(target=holding, name="holder")
    holder.start()
    holder.join()


def stopping():
    stopper.stdin.write(b"\n")
    stopper.stdin.flush()
    os.kill(os.getpid(), signal.SIGSTOP)


def stalls():
    for trouble in sleeping, computing, collecting, contending, stopping:
        step(trouble)
        steps(150)
    for _ in range(10):
        step(seconds=0.05, tokens=4096)
        steps(5)


def many():
    for number in range(200_000):
        step(sleeping if number == 150_000 else None, seconds=0)
        if number % 2000 == 0:
            time.sleep(0.01)


def needing_cpu():
    deadline = time.thread_time() + STALL_SECONDS / 2
    while time.thread_time() < deadline:
        pass


def crowded():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    rivals = [
        subprocess.Popen(["sh", "-c", "read line && while :; do :; done"], stdin=subprocess.PIPE)
        for _ in range(4)
    ]

    def share_cpu():
        for rival in rivals:
            os.write(rival.stdin.fileno(), b"\n")
        needing_cpu()
        for rival in rivals:
            rival.kill()

    steps(600)
    step(share_cpu)
    steps(150)


def pausing():
    subprocess.run(
        [sys.argv[2], "ctl", os.environ["TPAGENT_DIR"], "stop", "--for", "3s"],
        check=True,
        capture_output=True,
    )
    steps(2000)


def ending():
    computing()


if sys.argv[1] == "stalls":
    script = (
        f"read line; sleep {STALL_SECONDS}; while kill -CONT {os.getpid()} 2>/dev/null; do sleep 0.1; done"
    )
    stopper = subprocess.Popen(
        ["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
# The start-up's window lasts for a second after the last new kernel.
settled = time.monotonic() + 2.5
while time.monotonic() < settled or made < 300:
    step()
globals()[sys.argv[1]]()
print("made", made)
