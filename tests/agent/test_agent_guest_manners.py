"""Programs that work alone, and that a careless agent would crash, hang or expose."""

import sys
from pathlib import Path

import pytest
from agent_harness import ANY, Outcome

from support import fake, sanitizers

CUDA_ERROR_INVALID_HANDLE = 400
LAUNCH = "import fake_cuda; fake_cuda.launch(fake_cuda.kernel('secret'))"


@pytest.mark.plain_build
def test_a_thread_with_a_small_stack_may_launch(record):
    trace = record("launch k; threads 1 stack=24576; launch k; end; sync")
    assert [bool(run.launch.site.native_stack) for run in trace.runs] == [True, True]


@pytest.mark.plain_build
def test_a_forked_child_may_load_a_library(record_python):
    # TPAGENT_VERIFY makes each launch look up its libraries.
    assert record_python("fork_and_load.py", warnings=ANY, TPAGENT_VERIFY=1).figure("child_status") == 0


@pytest.mark.plain_build
def test_a_launch_does_not_wait_for_a_thread_that_lists_libraries(record_python):
    (run,) = record_python("library_lister.py").runs
    assert any(at.function.startswith("__libc_start") for at in run.launch.site.native_stack.locations)


@pytest.mark.skipif("address" not in sanitizers(), reason="LeakSanitizer is the judge")
def test_a_thread_that_ends_during_exit_holds_no_error_of_the_loader(record):
    """The program's thread has looked for PyTorch, and the agent's for NVML, both in vain."""
    first_launch = "threads 1 detach=1; call faults hold_at_end; launch k; sync; end"
    # The first counts when its body has run, too.
    trace = record(f"plugin faults; {first_launch}; await threads_finished 3")
    assert len(trace.runs) == 1


def test_the_attributes_of_a_refused_launch_are_not_read(record_python):
    trace = record_python("refused_launch.py")
    assert (trace.figure("result"), len(trace.runs)) == (CUDA_ERROR_INVALID_HANDLE, 1)


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        (["-c", LAUNCH, "secret"], []),
        (["-uc", LAUNCH, "secret"], []),
        ([f"-c{LAUNCH}", "secret"], []),
        (["-mjob", "secret"], ["job"]),
        (["-um", "job", "secret"], ["job"]),
        (["-uW", "ignore", "-Xtracemalloc", "-m", "job", "secret"], ["job"]),
        (["--check-hash-based-pycs", "never", "-m", "job"], ["job"]),
    ],
    ids=["code", "joined", "attached", "attached-module", "joined-module", "values", "long"],
)
def test_the_command_keeps_neither_code_nor_arguments(tmp_path, arguments, kept):
    (tmp_path / "job.py").write_text(LAUNCH)
    result = fake.run_python(arguments, tmp_path / "trace", {"PYTHONPATH": tmp_path}, sys.executable)
    assert Outcome(tmp_path / "trace", result).expect().process.header.command.split()[1:] == kept


def test_a_title_brings_no_arguments_into_the_command(tmp_path):
    (tmp_path / "job.py").write_text(
        "import ctypes, sys\n"
        "name = ctypes.c_void_p.in_dll(ctypes.CDLL(None), 'program_invocation_name')\n"
        "title = ' '.join(sys.orig_argv).encode()\n"
        f"ctypes.memmove(name, title, len(title))\n{LAUNCH}"
    )
    result = fake.run_python([tmp_path / "job.py", "--token", "secret"], tmp_path / "trace")
    command = Outcome(tmp_path / "trace", result).expect().process.header.command
    assert command == Path(sys.executable).name
