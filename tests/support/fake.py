"""Runs programs on the fake driver and CUPTI, which tests/fake/README.md describes."""

import functools
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from support import AGENT, BUILD, ROOT, sanitizers

FOLDER = BUILD / "tests" / "fake"
PROGRAM = FOLDER / "fake_program"
CUPTI_13 = FOLDER / "libcupti.so.13"
CUPTI_12 = FOLDER / "cupti12" / "libcupti.so.12"
PYTHON_MODULES = ROOT / "tests" / "fake" / "python"
# Shared by the builds, since compiling takes most of the Triton tests' time.
TRITON_CACHE = os.environ.get("TPAGENT_TEST_TRITON_CACHE") or ROOT / "build" / "tests" / "triton-cache"
TIMEOUT = 120

# None removes a variable.
Variables = Mapping[str, object]


def environment(trace: Path | None = None, variables: Variables | None = None) -> dict[str, str]:
    """With a trace folder, the agent is injected and records there."""
    merged: dict[str, object] = {**os.environ, "LD_LIBRARY_PATH": FOLDER, "TPAGENT_CUPTI": None}
    # These tests end programs while their threads run.
    merged["TSAN_OPTIONS"] = "atexit_sleep_ms=0:halt_on_error=1:report_thread_leaks=0"
    merged["TSAN_OPTIONS"] = f"{merged['TSAN_OPTIONS']}:suppressions={ROOT / 'tests/fake/tsan.supp'}"
    # GCC 12's LeakSanitizer misreads the thread-local storage of loaded libraries, and crashes.
    merged["ASAN_OPTIONS"] = "intercept_tls_get_addr=0"
    if trace:
        merged |= {"CUDA_INJECTION64_PATH": AGENT, "NVTX_INJECTION64_PATH": AGENT, "TPAGENT_DIR": trace}
    merged |= variables or {}
    return {name: str(value) for name, value in merged.items() if value is not None}


@functools.cache
def sanitizer_preload() -> str:
    """The runtime that must come first in a program that was built without the sanitizers."""
    if not sanitizers():
        return ""
    listing = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, check=True).stdout
    runtimes = [line.split()[2] for line in listing.splitlines() if "libasan" in line or "libtsan" in line]
    # The runtime looks up __cxa_throw as it starts.
    return " ".join([*runtimes, "libstdc++.so.6"])


def python_environment(trace: Path | None = None, variables: Variables | None = None) -> dict[str, str]:
    """The same for Python, which can then import fake_cuda and fake_triton."""
    merged = environment(trace, variables)
    merged["PYTHONPATH"] = os.pathsep.join(filter(None, [merged.get("PYTHONPATH"), str(PYTHON_MODULES)]))
    merged["TRITON_LIBCUDA_PATH"] = str(FOLDER)
    merged.setdefault("TRITON_CACHE_DIR", str(TRITON_CACHE))
    if sanitizers():
        merged["LD_PRELOAD"] = sanitizer_preload()
        # The interpreter leaves memory behind, and what was not instrumented synchronises unseen.
        merged["ASAN_OPTIONS"] += ":detect_leaks=0:detect_odr_violation=0"
        merged["TSAN_OPTIONS"] += ":ignore_noninstrumented_modules=1"
    return merged


def run(
    script: str, trace: Path | None = None, variables: Variables | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a script, whose statements are separated by newlines or semicolons."""
    return subprocess.run(
        [PROGRAM],
        input=script.replace(";", "\n"),
        env=environment(trace, variables),
        cwd=cwd,
        capture_output=True,
        errors="replace",
        timeout=TIMEOUT,
    )


def run_python(
    arguments: Sequence[str | Path],
    trace: Path | None = None,
    variables: Variables | None = None,
    python: str | Path = sys.executable,
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [python, *arguments],
        env=python_environment(trace, variables),
        capture_output=True,
        errors="replace",
        timeout=5 * TIMEOUT,
    )
