"""A synthetic server and trainer that mark their steps, and keep the log that outputs must match."""

import dataclasses
import random

from support.machine import LAUNCH_NS, MS, US, Machine, at
from support.traces import Trace

# A batch's kernels take this long. The host adds HOST_NS, while the GPU is idle.
BASE_NS, REQUEST_NS, TOKEN_NS, HOST_NS = MS, 40 * US, 5 * US, 300 * US


@dataclasses.dataclass
class Logged:
    kind: str
    start_ns: int
    duration_ns: int
    load: dict


class Server:
    """Its steps are marked as vLLM's are. `steps` and `pauses` say what it did."""

    def __init__(self, folder, slower_ns=0, **header):
        self.slower_ns = slower_ns
        self.process = Trace(folder).process(host_collector=True, **header)
        self.machine, self.steps, self.pauses = Machine(self.process), [], []

    def work(self, kind, gpu_ns, load):
        start_ns = self.process.now_ns
        self.machine.host(HOST_NS - 2 * LAUNCH_NS, at("schedule", 20))
        for line, name in enumerate(("attend", "project"), 30):
            self.machine.launch(name, gpu_ns // 2, at("forward", line))
        self.machine.synchronize(at("sample", 40))
        self.steps.append(Logged(kind, start_ns, self.process.now_ns - start_ns, load))

    def batch(self, kind, requests, tokens):
        load = {"requests": requests, "tokens": tokens}
        if kind == "decode":
            load["padded_tokens"] = -(-tokens // 8) * 8
        self.process.step_mark("batch", self.process.now_ns, key="vllm", name=kind, **load)
        self.work(kind, BASE_NS + requests * REQUEST_NS + tokens * TOKEN_NS + self.slower_ns, load)

    def block(self, kind, gpu_ns, **load):
        """A tpagent.step() block, in place of batches."""
        self.work(kind, gpu_ns, load)
        step = self.steps[-1]
        self.process.step_mark("call", step.start_ns, step.duration_ns, key="block", name=kind, **load)

    def rest(self, duration_ns):
        self.process.step_mark("no_work", self.process.now_ns, key="vllm")
        self.pauses.append(0)
        self.rest_on(duration_ns)

    def rest_on(self, duration_ns):
        self.process.wait(duration_ns)
        self.pauses[-1] += duration_ns

    def burst(self, dice, requests):
        """Prompts, and then tokens for a batch that others join and leave."""
        self.batch("prefill", 2, dice.randint(100, 900))
        for number in range(12):
            size = dice.randint(max(1, requests // 2), requests)
            if number % 4 == 3:
                self.batch("mixed", size, size + dice.randint(50, 600))
            else:
                self.batch("decode", size, size)

    def warm_up(self):
        """One slow step, so that all later ones are steady."""
        self.batch("prefill", 1, 16_000)
        self.batch("decode", 1, 1)

    def of(self, kind):
        """Its steady steps."""
        return [step for step in self.steps[1:] if step.kind == kind]


def serve(folder, bursts=6, requests=32, **header):
    """Returns the Server, which has ended while it had no work."""
    server, dice = Server(folder, **header), random.Random(bursts)
    server.warm_up()
    for _ in range(bursts):
        server.burst(dice, requests)
        server.rest(dice.randint(20, 200) * MS)
    server.process.close()
    return server


def train_and_evaluate(folder, other_kind="evaluate", **header):
    """Three epochs of ten steps with 16 samples, each followed by four of the other kind with 64."""
    trainer = Server(folder, **header)
    trainer.block("train", 100 * MS, samples=16)
    for _ in range(3):
        for _ in range(10):
            trainer.block("train", 10 * MS, samples=16)
        for _ in range(4):
            trainer.block(other_kind, 4 * MS, samples=64)
    trainer.process.close()
    return trainer
