"""Runs programs with and without the agent, for the GPU tests, the recording scripts and the benchmarks."""

import contextlib
import ctypes
import functools
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from support import AGENT, BUILD, ROOT, TPAGENT
from support.recording import Recording

WORKLOADS = ROOT / "tests" / "workloads"
SCENARIOS = BUILD / "gpu" / "scenarios"
FLOOR = BUILD / "gpu" / "libfloor.so"
TIMEOUT = 100


@functools.cache
def missing_gpu():
    """Why nothing can run on a GPU here, or None. Asks NVML, which leaves CUDA unstarted."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return "no NVIDIA driver"
    count = ctypes.c_uint()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) or not count.value:
        return "no GPU"
    return None


def wheel_cupti():
    """PyTorch's CUPTI. Tracers that are compared must use the same copy."""
    found = (path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libcupti.so.*"))
    return os.environ.get("TPAGENT_CUPTI") or next(found, None)


def nsight_systems():
    """The path of nsys, or None. Nsight Compute ships a copy that records, but makes no report."""
    return shutil.which("nsys") or next(Path("/opt/nvidia").glob("nsight-compute/*/host/target-*/nsys"), None)


def anonymous_mb(pid):
    """Resident memory without the pages of mapped files, which the kernel drops and shares as it likes."""
    fields = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    return int(fields.get("RssAnon") or fields["VmRSS"]) / 1024


def python(workload, *arguments):
    return [sys.executable, WORKLOADS / workload, *arguments]


def scenario(name, *arguments):
    return [SCENARIOS, name, *arguments]


class ProgramError(AssertionError):
    pass


class Program:
    """A process that was started in the lab's folder. Standard error goes to NAME.log there."""

    def __init__(self, name, command, folder, environment):
        self.name = name
        self.trace = folder / f"{name}.trace"
        self.log = folder / f"{name}.log"
        self.output = ""
        self._unread = b""
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env={"TPAGENT_DIR": str(self.trace), **environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )

    @property
    def errors(self):
        return self.log.read_text(errors="replace")

    @property
    def messages(self):
        """What the agent printed."""
        return [line for line in self.errors.splitlines() if line.startswith("tpagent: ")]

    @functools.cached_property
    def recording(self):
        if not any(self.trace.glob("*.tpt")):
            raise self.failure("left no trace")
        return Recording(self.trace)

    def failure(self, what):
        last = [line[:240] for line in (self.output.splitlines()[-3:] + self.errors.splitlines()[-12:])]
        return ProgramError("\n  ".join([f"{self.name} {what}", *last]))

    def _read(self, deadline):
        """Returns False at the end of the output."""
        if not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            self.kill()
            raise self.failure("timed out")
        block = self.process.stdout.read(1 << 16)
        self._unread += block
        self.output += block.decode(errors="replace")
        return bool(block)

    def send(self, line=""):
        # The next read reports a dead process, with its log.
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{line}\n".encode())
        return self

    def read_line(self, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while b"\n" not in self._unread:
            if not self._read(deadline):
                raise self.failure(f"ended early with status {self.process.wait(timeout)}")
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()

    def ask(self, line="", timeout=TIMEOUT):
        return self.send(line).read_line(timeout)

    def finish(self, status=0, timeout=TIMEOUT):
        """Closes standard input and waits for the exit. A status of None accepts any."""
        self.process.stdin.close()
        deadline = time.monotonic() + timeout
        while self._read(deadline):
            pass
        self.status = self.process.wait(timeout)
        if status is not None and self.status != status:
            raise self.failure(f"ended with status {self.status}, not {status}")
        return self

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait(TIMEOUT)


class Lab(contextlib.AbstractContextManager):
    """A folder with its own compiler caches, and the programs started in it."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.programs = []

    def __exit__(self, *_):
        for program in self.programs:
            program.kill()
            program.process.stdin.close()
            program.process.stdout.close()

    def start(self, name, command, injected=AGENT, cache=0, **variables):
        """Programs with the same cache digit share compiled kernels. PTX holds the cache's path, so all
        caches have paths of one length."""
        settings = {
            "CUDA_INJECTION64_PATH": injected,
            "TRITON_CACHE_DIR": self.folder / f"cache{cache}" / "triton",
            "TORCHINDUCTOR_CACHE_DIR": self.folder / f"cache{cache}" / "inductor",
            "TORCHINDUCTOR_COMPILE_THREADS": 1,
            "OMP_NUM_THREADS": 1,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        environment = {k: str(v) for k, v in (os.environ | settings | variables).items() if v is not None}
        self.programs.append(Program(name, command, self.folder, environment))
        return self.programs[-1]

    def start_bare(self, name, command, **variables):
        return self.start(name, command, injected=None, **variables)

    def start_floor(self, name, command, **variables):
        return self.start(name, command, injected=FLOOR, **{"TPAGENT_CUPTI": wheel_cupti(), **variables})

    def record(self, command, status=0, **variables):
        """Runs a program to its end under the agent, which must have nothing to warn of."""
        program = self.start(f"recorded{len(self.programs)}", command, **variables).finish(status)
        if program.messages:
            raise program.failure("drew a warning")
        return program

    def tpagent(self, *arguments, status=0):
        return self.start_bare(f"{arguments[0]}{len(self.programs)}", [TPAGENT, *arguments]).finish(status)

    def export(self, program, *options, **variables):
        out = self.folder / f"{program.name}.export{len(self.programs)}"
        self.start_bare(
            out.name, [TPAGENT, "export", program.trace, "-o", out, *options], **variables
        ).finish()
        return out
