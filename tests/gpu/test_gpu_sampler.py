"""The sampler on the GPU's machine, whose kernel may be a sandbox's."""

import sys
from collections import Counter

STARVED = """
import ctypes, sys, threading, torch
def hog(begun):
    begun.set()
    ctypes.pythonapi.usleep(1_000_000)
def starve():
    sys.setswitchinterval(10)
    begun = threading.Event()
    threading.Thread(target=hog, args=[begun]).start()
    begun.wait()
torch.ones(8, device="cuda").sum().item()
starve()
"""


def test_a_thread_that_waits_for_the_gil_names_the_holder(lab, note):
    samples = lab.record([sys.executable, "-c", STARVED]).recording.samples
    seen = Counter(
        (sample.state, sample.holder_stack and sample.holder_stack.locations[-1].function)
        for sample in samples
        if any(location.function == "starve" for location in sample.stack.locations)
    )
    note(str(dict(seen)))
    assert seen.most_common(1)[0][0] == ("THREAD_STATE_WAITING_FOR_GIL", "hog")
