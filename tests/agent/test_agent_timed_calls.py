"""The host collector's timed calls, the context of copies, and step marks."""

import pytest
from agent_harness import ANY, range_path, via_path

MS = 1_000_000
GRAPH = "capture g stream=s; launch k stream=s; memset 8 stream=s; end; instantiate e g"


@pytest.mark.parametrize(
    ("statement", "call", "api"),
    [
        ("sync", "cuCtxSynchronize", "DEVICE_SYNCHRONIZE"),
        ("sync stream=s", "cuStreamSynchronize", "STREAM_SYNCHRONIZE"),
        ("copy 8 kind=dtoh memory=pageable stream=s", "cuMemcpyDtoHAsync", "COPY_ASYNC"),
        ("free", "cuMemFree", "FREE"),
    ],
)
def test_a_wait_has_its_call_thread_stack_range_and_time(record, statement, call, api):
    trace = record(f"launch k ns={200 * MS} stream=s; push outer; via ab; {statement}; end; pop")
    (run,), (wait,) = trace.runs, trace.calls
    assert (wait.site.call, wait.site.api, wait.site.kernel) == (call, f"API_{api}", None)
    assert (wait.site.thread, via_path(wait.site)) == (run.launch.site.thread, "ab")
    assert range_path(wait.range) == ["outer"]
    assert (
        run.launch.time_ns
        < wait.start_ns
        < run.start_ns + run.duration_ns
        <= wait.start_ns + wait.duration_ns
    )


def test_calls_that_may_block_always_have_a_row_and_asynchronous_ones_only_when_slow(record):
    trace = record(
        "launch k; allocate 8; allocate 8 memory=pinned; copy 8 kind=blocking; repeat 200; memset 8; end"
    )
    memsets = [call for call in trace.calls if call.site.api == "API_MEMSET"]
    others = [(call.site.call, call.site.api) for call in trace.calls if call.site.api != "API_MEMSET"]
    assert others == [
        ("cuMemAlloc", "API_ALLOCATE"),
        ("cuMemHostAlloc", "API_ALLOCATE_HOST"),
        ("cuMemcpyDtoH", "API_COPY"),
    ]
    assert len(memsets) < 100 and all(call.duration_ns >= 50_000 for call in memsets)


def test_a_transfer_has_its_calls_context_and_its_kind_of_memory(record):
    trace = record(
        f"launch k ns={100 * MS}; via a; copy 1; end; via b; push p; copy 2 memory=pageable; pop; end;"
        "via ab; copy 3 kind=dtod; end; via ba; memset 4; end; sync"
    )
    transfers = sorted(trace.transfers, key=lambda transfer: transfer.bytes)
    assert [(t.site.call, via_path(t.site), t.host_memory, range_path(t.range)) for t in transfers] == [
        ("cuMemcpyHtoDAsync", "a", "HOST_MEMORY_PINNED", []),
        ("cuMemcpyHtoDAsync", "b", "HOST_MEMORY_PAGEABLE", ["p"]),
        ("cuMemcpyDtoDAsync", "ab", "HOST_MEMORY_UNKNOWN", []),
        ("cuMemsetD8Async", "ba", "HOST_MEMORY_UNKNOWN", []),
    ]
    called_ns = [transfer.start_ns - transfer.queued_ns for transfer in transfers]
    assert called_ns == sorted(set(called_ns))
    assert trace.launches[0].time_ns < called_ns[0] < called_ns[-1] < trace.calls[-1].start_ns


def test_a_transfer_in_a_graph_has_the_site_of_its_replay(record):
    trace = record(f"{GRAPH}; via a; replay e; end; via b; replay e; end; sync")
    transfers = sorted(trace.transfers, key=lambda transfer: transfer.start_ns)
    assert [(t.site.api, via_path(t.site)) for t in transfers] == [("API_GRAPH_LAUNCH", via) for via in "ab"]


def test_every_copy_of_a_long_run_keeps_its_own_site(record):
    trace = record(
        "launch k; repeat 10; repeat 1000; via a; copy 1; end; via b; copy 2; end; end; sleep 100; end"
    )
    assert len(trace.transfers) == 20_000
    assert {(t.bytes, via_path(t.site)) for t in trace.transfers if t.site} == {(1, "a"), (2, "b")}
    assert all(transfer.site for transfer in trace.transfers[-1000:])


def test_a_module_load_has_its_thread(record):
    trace = record("init; threads 1; launch k; end; sync")
    assert {event.thread for event in trace.module_events if not event.unload} >= {
        trace.launches[0].site.thread
    }


def test_without_the_collector_calls_are_not_followed(record):
    trace = record("launch k; copy 8 memory=pageable; sync", TPAGENT_COLLECT="all,-host")
    assert (trace.calls, trace.transfers[0].site) == ([], None)


def test_a_pause_leaves_out_calls_and_marks(record):
    step = "push step; allocate 8; pop"
    trace = record(f"launch k; {step}; profiler stop; {step}; profiler start; {step}", TPAGENT_STEP="step")
    assert (len(trace.calls), len(trace.step_marks)) == (2, 2)


@pytest.mark.parametrize("glob", ["step *", "  step ? \n"])
def test_ranges_that_match_the_step_glob_are_marked(record, glob):
    trace = record(
        "launch k; push epoch; push step%201; sleep 2; pop; push other; pop; pop;"
        "start step%202; stop step%202; mark step%203",
        TPAGENT_STEP=glob,
    )
    spans = [span for span in trace.spans if span.range.text in ("step 1", "step 2")]
    assert trace.process.header.step_glob == glob.strip()
    assert [(m.kind, m.start_ns, m.thread) for m in trace.step_marks] == [
        ("STEP_MARK_KIND_RANGE", span.start_ns, span.thread) for span in spans
    ]
    assert len(spans) == 2 and trace.step_marks[0].duration_ns >= 2 * MS


def test_a_step_glob_without_nvtx_draws_a_warning(record):
    trace = record("launch k", TPAGENT_STEP="step", TPAGENT_COLLECT="-nvtx", warnings=1)
    assert "must include nvtx" in trace.warnings[0]


def test_under_a_budget_every_step_is_marked(record):
    trace = record(
        f"{GRAPH}; repeat 300; push step; replay e; pop; sleep 1; end; sync",
        TPAGENT_STEP="step",
        TPAGENT_BUDGET="0.5%",
        warnings=ANY,
    )
    replays = [mark for mark in trace.step_marks if mark.kind == "STEP_MARK_KIND_REPLAY"]
    assert (len(replays), len(trace.step_marks)) == (300, 600)
    assert len({mark.key for mark in replays} - {0}) == 1
    assert len(trace.runs) < 300


def test_without_a_budget_replays_need_no_marks(record):
    assert record(f"{GRAPH}; replay e; sync").step_marks == []
