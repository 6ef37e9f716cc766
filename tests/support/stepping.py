"""A synthetic training loop whose ledger is known."""

from support.traces import Trace

MS = 1_000_000
# Of each step. The launches add a few microseconds of idle time.
LEDGER_NS = {"compute": 12 * MS, "communication": 6 * MS, "copy": 2 * MS, "idle": 20 * MS}
STEP_NS = sum(LEDGER_NS.values())


def at(line, function):
    return [("/app/train.py", 50, "main", "step()"), ("/app/train.py", line, function, "")]


class Loop:
    """marks=False leaves its steps to be found from the repetition of its launches."""

    def __init__(self, folder, marks=True, **header):
        self.process = Trace(folder).process(host_collector=True, **header)
        self.marks = marks
        self.layers = [self.process.kernel(f"layer{number}") for number in range(3)]
        self.reduce = self.process.kernel("ncclDevKernel_AllReduce")

    def step(self):
        process = self.process
        process.run_python(LEDGER_NS["idle"], at(10, "next_batch"))
        copy = {"memory": "pageable", "call": "cuMemcpyHtoDAsync", "stack": at(11, "step")}
        process.transfer("host_to_device", 1 << 20, LEDGER_NS["copy"], **copy)
        for line, layer in enumerate(self.layers, 20):
            process.launch(layer, LEDGER_NS["compute"] // 3, stack=at(line, "step"))
        process.launch(self.reduce, LEDGER_NS["communication"], stack=at(30, "step"))
        self.end_step()

    def unrecorded_step(self):
        """As between windows."""
        self.process.wait(STEP_NS)
        self.process.off_ns += STEP_NS
        self.end_step()

    def end_step(self):
        if self.marks:
            self.process.step_mark("optimizer", self.process.now_ns - 1000, 1000)


def stepping_job(folder, steps=20, **header):
    loop = Loop(folder, **header)
    for _ in range(steps):
        loop.step()
    loop.process.close()
    return folder
