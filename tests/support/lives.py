"""A synthetic program whose whole life is known, recorded in full or mostly between windows."""

from support.analysis import report
from support.traces import Trace

MS = 1_000_000
SECOND = 1000 * MS
STEP_NS = 40 * MS
SITE = "/venv/lib/python3.12/site-packages"
MAIN = ("/app/job.py", 90, "main", "run()")
MODEL = (f"{SITE}/torch/nn/modules/module.py", 1700, "_call_impl", "return forward_call(*args)")
SAVE = (f"{SITE}/torch/serialization.py", 900, "save", "_save(obj)")


def at(line, function, source="work()"):
    return [MAIN, ("/app/job.py", line, function, source)]


FORWARD = [*at(20, "step"), MODEL, ("/app/model.py", 5, "forward", "x = self.layer(x)")]
SYNC = at(24, "step", "total += loss")
SAVING = [*at(40, "checkpoint", "torch.save(state)"), SAVE]
EVALUATING = [*at(50, "evaluate"), *FORWARD[2:]]


class Life:
    """A step is 10 ms of launching, and 30 ms in which the host waits for the GPU."""

    def __init__(self, folder, in_windows=False, **header):
        header |= {"every_ns": 600 * SECOND, "has_flight_recorder": True} if in_windows else {}
        self.process = Trace(folder).process(host_collector=True, **header)
        self.kernel = self.process.kernel("layer")
        self.rests = False

    def rest(self):
        """Ends the window."""
        self.process.enter("between_windows")
        self.rests = True

    def run(self, ns, stack, state="running", **options):
        self.process.run_python(ns, stack, state, in_flight=self.rests, **options)

    def idle(self, ns):
        """Time passes, and no sample is kept."""
        self.process.now_ns += ns

    def work(self, launching_ns=10 * MS, gpu_ns=30 * MS):
        process = self.process
        self.run(launching_ns, FORWARD)
        start_ns = process.now_ns
        if not self.rests:
            process.launch(self.kernel, gpu_ns - 1000, stack=FORWARD)
            process.timed_call("cuStreamSynchronize", start_ns, gpu_ns, stack=SYNC)
        process.now_ns = start_ns
        self.run(gpu_ns, SYNC, "outside_gil")

    def mark(self):
        self.process.step_mark("optimizer", self.process.now_ns - 1000, 1000, key=1)

    def steps(self, count):
        for _ in range(count):
            if self.rests:
                self.idle(STEP_NS)
            else:
                self.work()
            self.mark()

    def slow_step(self, ns, stack, state="running", **options):
        self.run(ns, stack, state, **options)
        self.work()
        self.mark()

    def close(self, exit_status=0):
        self.process.close(exit_status)
        return self.process.trace.folder


def between_windows(folder, **header):
    life = Life(folder, in_windows=True, **header)
    life.steps(12)
    life.rest()
    life.steps(20)
    return life


def parts_ms(*arguments):
    job = report(*arguments)["whole_job"]
    assert sum(part["ns"] for part in job["parts"]) == job["wall_ns"]
    return {part["name"]: part["ns"] / MS for part in job["parts"] if part["ns"] >= 2 * MS}


def causes_ms(folder, part):
    (found,) = [each for each in report(folder)["whole_job"]["parts"] if each["name"] == part]
    return {cause["text"]: cause["ns"] / MS for cause in found["causes"] if cause["ns"] >= 8 * MS}
