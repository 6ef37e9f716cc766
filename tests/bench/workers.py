"""The benchmark's worker processes: how each tracer is attached, and what a worker used and lost."""

import os
import re
import sys
from collections import Counter
from pathlib import Path

from support import AGENT, BUILD
from support.gpu import FLOOR, Lab, ProgramError, nsight_systems, wheel_cupti

BUDGET = "0.5%"
# The library that CUDA loads, and its settings.
INJECTED: dict[str, tuple[Path | None, dict[str, str]]] = {
    "none": (None, {}),
    "floor": (FLOOR, {}),
    "tpagent": (AGENT, {}),
    "tpagent-none": (AGENT, {"TPAGENT_COLLECT": "none"}),
    "tpagent-budget": (AGENT, {"TPAGENT_BUDGET": BUDGET}),
}
IN_PYTHON = ["tritonparse", "torch-profiler", "torch-profiler-stacks", "proton"]
TRACERS = [*INJECTED, *IN_PYTHON, "nsys"]
# By default it times a graph as a whole, where the others time each kernel.
NSYS_OPTIONS = ["profile", "--trace=cuda,nvtx", "--cuda-graph-trace=node", "--sample=none"]
C_WORK = ["c-launch", "c-threads"]
PYTHON_WORK = ["triton", "eager", "decode", "gpu-bound", "llama", "resnet", "large-decode"]
# The cores that a worker's own threads use, and the one on which each takes its turn.
*OTHER_CORES, TURN_CORE = sorted(os.sched_getaffinity(0))
# Its neighbour may be the same physical core.
OTHER_CORES = OTHER_CORES[:-1] or OTHER_CORES or [TURN_CORE]


class Bench(Lab):
    def __init__(self, folder: Path, fake: bool) -> None:
        super().__init__(folder)
        self.fake = fake
        self.variables = {"TPAGENT_CUPTI": wheel_cupti(), "PYTHONHASHSEED": 0}
        self.launcher = [BUILD / "gpu" / "launcher", "wall"]
        if fake:
            from support import fake as fakes

            python_path = fakes.python_environment()["PYTHONPATH"]
            self.variables |= {"TPAGENT_CUPTI": fakes.CUPTI_13, "BENCH_FAKE": 1, "PYTHONPATH": python_path}
            self.variables |= {"LD_LIBRARY_PATH": fakes.FOLDER, "TRITON_LIBCUDA_PATH": fakes.FOLDER}
            # Any ELF file with one section header is an image to the fake driver.
            header = (
                b"\x7fELF\2\1\1".ljust(40, b"\0") + (64).to_bytes(8, "little") + bytes(10) + b"\x40\0\1\0\0\0"
            )
            (folder / "empty.cubin").write_bytes(header + bytes(64))
            self.launcher = [self.launcher[0], "cpu", "empty.cubin", "empty"]

    def c_worker(self, tracer: str) -> "Worker":
        return Worker(self, tracer, self.launcher)

    def python_worker(self, tracer: str, works: list[str]) -> "Worker":
        return Worker(
            self, tracer, [sys.executable, Path(__file__).with_name("python_worker.py"), tracer, *works]
        )


class Worker:
    """One that fails is left out with its reason, and the others go on."""

    def __init__(self, bench: Bench, tracer: str, command: list[object]) -> None:
        self.tracer = tracer
        self.fault = ""
        self.samples: dict[str, list[float]] = {}
        name = f"{tracer}-{len(bench.programs)}"
        injected, settings = INJECTED.get(tracer, (None, {}))
        if tracer == "nsys":
            command = [nsight_systems(), *NSYS_OPTIONS, "-o", name, *command]
        self.program = bench.start(name, command, injected=injected, **bench.variables, **settings)

    def _read(self) -> list[float]:
        try:
            while not self.fault:
                # Tracers print too.
                if re.fullmatch(r"[0-9. ]+", line := self.program.read_line()):
                    return [float(word) for word in line.split()]
        except ProgramError as error:
            self.fault = str(error)
        return []

    def wait_until_ready(self) -> "Worker":
        pid, *self.start_ns = self._read() or [0]
        self.pid = int(pid)
        return self

    def ask(self, request: str) -> list[float]:
        self.program.send(request)
        return self._read()

    def threads(self) -> list[Path]:
        return [] if self.fault else list(Path(f"/proc/{self.pid}/task").iterdir())

    def pin(self) -> None:
        """All workers launch from one core. Tracers' threads work elsewhere, also between turns."""
        for thread in self.threads():
            try:
                os.sched_setaffinity(
                    int(thread.name), [TURN_CORE] if int(thread.name) == self.pid else OTHER_CORES
                )
            except ProcessLookupError:
                continue

    def background_cpu_ns(self) -> Counter[str]:
        """By name, for every thread but the first."""
        used: Counter[str] = Counter()
        for thread in self.threads():
            if int(thread.name) != self.pid:
                used[(thread / "comm").read_text().strip()] += thread_cpu_ns(thread)
        return used

    def losses(self) -> dict[str, int]:
        if self.tracer.startswith("tpagent"):
            totals = self.program.recording.last_totals()
            names = ["unwritten_runs", "cupti_dropped", "overflow_runs", "unreported_runs", "lost_contexts"]
            counts = {name: getattr(totals, name) for name in names}
        elif self.tracer == "floor":
            summary = re.search(r"floor: [1-9]\d* kernels, (\d+) dropped", self.program.errors)
            if not summary:
                raise self.program.failure("recorded nothing")
            counts = {"cupti_dropped": int(summary[1])}
        else:
            counts = {"full_buffers": self.program.errors.count("Exceeded max GPU buffer")}
        return {name: count for name, count in counts.items() if count}


def thread_cpu_ns(thread: Path) -> int:
    if (thread / "schedstat").exists():
        return int((thread / "schedstat").read_text().split()[0])
    user, system = (thread / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 10**9 // os.sysconf("SC_CLK_TCK")


def finish(workers: list[Worker]) -> list[str]:
    """Ends the workers together. Returns why some do not count, and what the agent warned of."""
    remarks = []
    for worker in workers:
        worker.program.process.stdin.close()
    for worker in workers:
        # Its result is not needed, and it has taken over 100 s to end after PyTorch.
        if worker.tracer == "nsys" and not worker.fault:
            worker.program.kill()
            continue
        try:
            if not worker.fault and worker.program.finish() and (lost := worker.losses()):
                worker.fault = f"{worker.program.name} lost records: {lost}"
        except ProgramError as error:
            worker.fault = str(error)
        remarks += [f"not counted: {worker.fault}"] if worker.fault else []
        remarks += [f"{worker.tracer} said: {message}" for message in worker.program.messages]
    return remarks
