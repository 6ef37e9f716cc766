"""The lines collector on the fake CUPTI, which gives 100 samples for each run."""

from agent_harness import tpagent

LINES = {"TPAGENT_COLLECT": "all,lines"}
OPEN = "launch first; await sampling_starts 1"
INSUFFICIENT_PRIVILEGES, UNKNOWN = 35, 999


def samples(trace):
    """By kernel and reason, without the launch that opened the window."""
    found = {}
    for window in trace.line_windows:
        for function in window.functions:
            for reason, count in zip(function.reason, function.samples, strict=True):
                key = function.name, window.reasons[reason]
                found[key] = found.get(key, 0) + count
    return {key: count for key, count in found.items() if key[0] != "first"}


def test_it_is_off_by_default(record):
    trace = record("launch add; sleep 100; get sampling_starts")
    assert trace.figure("sampling_starts") == 0 and not trace.line_windows


def test_the_open_window_is_written_at_exit(record):
    trace = record(f"{OPEN}; launch add count=3; launch other; sync", **LINES)
    assert samples(trace) == {
        ("add", "selected"): 3 * 16,
        ("add", "long_scoreboard"): 3 * 84,
        ("other", "selected"): 16,
        ("other", "long_scoreboard"): 84,
    }


def test_a_pause_gives_the_counters_back_and_resuming_samples_again(record):
    pause = "profiler stop; sleep 100; launch unseen; get sampling; profiler start; sleep 100"
    trace = record(f"{OPEN}; {pause}; launch first; await sampling_starts 2; launch add; sync", **LINES)
    assert trace.figure("sampling") == 0
    assert {name for name, _ in samples(trace)} == {"add"}


def test_nothing_is_switched_during_a_capture(record):
    capture = "capture graph stream=s; launch add stream=s; sleep 150; get sampling_starts; end"
    trace = record(f"init; {capture}; {OPEN}", **LINES)
    assert trace.figure("sampling_starts") == 0 and trace.line_windows


def test_a_window_ends_before_its_context(record):
    trace = record(f"{OPEN}; launch add; sync; reset; get sampling", **LINES)
    assert trace.figure("sampling") == 0 and ("add", "selected") in samples(trace)


def test_without_permission_it_warns_once_with_the_fix_and_records_the_rest(record):
    script = "repeat 5; launch add; sleep 40; end; sync"
    trace = record(script, FAKE_CUDA=f"sampling_refusal={INSUFFICIENT_PRIVILEGES}", warnings=1, **LINES)
    assert "NVreg_RestrictProfilingToAdminUsers=0" in trace.warnings[0] and len(trace.runs) == 5
    assert "NVreg_RestrictProfilingToAdminUsers=0" in tpagent("kernel", trace.folder, "add").stdout


def test_busy_counters_are_not_taken_for_a_lack_of_permission(record):
    trace = record("launch add; sleep 200", FAKE_CUDA=f"sampling_refusal={UNKNOWN}", warnings=1, **LINES)
    assert "NVreg" not in trace.warnings[0]
