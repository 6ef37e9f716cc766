"""A replayed kernel carries the context of its capture, and never a stale one."""

import pytest
from agent_harness import arguments_of, range_path, tag_of, via_path


def capture(graph, first_ns):
    work = f"launch a stream=s ns={first_ns}; memset 8 stream=s; launch b stream=s ns={first_ns + 1}"
    return f"capture {graph} stream=s; {work}; end"


def known_arguments(trace):
    """For each run, the duration that its recorded arguments ask for. None where a note stands instead."""
    for run in trace.runs:
        assert run.node.site or run.node.note
    return [arguments_of(run)[0] if run.node.site else None for run in trace.runs]


def assert_never_stale(trace):
    assert all(
        asked in (None, ran) for asked, ran in zip(known_arguments(trace), trace.durations, strict=True)
    )


@pytest.mark.parametrize(("instantiate", "per_thread"), [("flags", 0), ("params", 1)])
def test_a_replayed_kernel_has_its_capture_and_its_replay(record, instantiate, per_thread):
    trace = record(
        "push capturing; capture g stream=s; via ab; launch k stream=s grid=3 ns=50 tag=7;"
        "end; copy 16 stream=s; end; pop;"
        f"instantiate e g api={instantiate}; destroy-graph g;"
        f"repeat 3; push replay$i; via b; replay e ptsz={per_thread}; end; pop; end; sync"
    )
    assert trace.complete_report()["executions"] == 3
    for i, run in enumerate(trace.runs):
        node, replay = run.node, run.launch
        assert (via_path(node.site), range_path(node.range), arguments_of(run)) == (
            "ab",
            ["capturing"],
            (50, 7),
        )
        assert (node.site.kernel.name, run.geometry.grid) == ("k", [3, 1, 1])
        assert (replay.site.api, replay.site.per_thread_stream) == ("API_GRAPH_LAUNCH", bool(per_thread))
        assert (via_path(replay.site), range_path(replay.range)) == ("b", [f"replay{i}"])
    assert [transfer.graph for transfer in trace.transfers] == [trace.runs[0].node.graph] * 3


def test_a_capture_that_is_never_replayed_is_neither_a_run_nor_a_loss(record):
    assert record(f"launch k; {capture('g', 10)}; sync").complete_report()["executions"] == 1


def test_launches_on_other_streams_during_a_capture_run_as_usual(record):
    trace = record(
        "capture g stream=s; launch a stream=s ns=1; launch b ns=2; end;instantiate e g; sync; replay e; sync"
    )
    assert [(run.duration_ns, run.node is None) for run in trace.runs] == [(2, True), (1, False)]
    assert trace.complete_report()["executions"] == 2


@pytest.mark.parametrize("options", ["", "api=generic", "field=kern", "api=generic field=kern"])
def test_an_added_node_has_the_call_that_added_it(record, options):
    trace = record(
        f"graph g; via ba; add g k grid=9 ns=40 tag=2 {options}; end; instantiate e g; replay e; sync"
    )
    (run,) = trace.runs
    site = run.node.site
    assert (site.api, site.kernel.name, site.grid, via_path(site)) == ("API_GRAPH_NODE", "k", [9, 1, 1], "ba")
    assert arguments_of(run) == (40, 2)


def test_a_clone_keeps_the_context_of_a_destroyed_original(record):
    trace = record(
        f"{capture('g', 10)}; clone h g; destroy-graph g; clone i h; instantiate e i; replay e; sync"
    )
    assert known_arguments(trace) == trace.durations == [10, 11]


@pytest.mark.parametrize("api", ["kernel", "generic"])
def test_setting_a_node_of_an_executable_graph_changes_later_replays_only(record, api):
    trace = record(
        f"{capture('g', 10)}; instantiate e g; instantiate other g; replay e;"
        f"set-exec-node e g 2 c ns=20 api={api}; replay e; replay other; sync"
    )
    assert known_arguments(trace) == trace.durations == [10, 11, 10, 20, 10, 11]
    assert [run.node.site.kernel.name for run in trace.runs] == list("abacab")


@pytest.mark.parametrize("api", ["kernel", "generic"])
def test_setting_a_node_of_a_graph_changes_later_instances_only(record, api):
    trace = record(
        f"{capture('g', 10)}; instantiate old g; set-node g 0 a ns=20 api={api}; instantiate new g;"
        "replay old; replay new; sync"
    )
    assert known_arguments(trace) == trace.durations == [10, 11, 20, 11]


def test_an_updated_graph_never_shows_stale_arguments(record):
    trace = record(
        f"{capture('g', 10)}; {capture('h', 20)}; instantiate e g; replay e; update e h; replay e; sync"
    )
    assert trace.durations == [10, 11, 20, 21]
    assert known_arguments(trace)[:2] == [10, 11]
    assert_never_stale(trace)


def test_an_update_before_every_replay_is_followed_while_the_gpu_lags(record):
    trace = record(
        "graph g; add g k; instantiate e g; launch slow ns=500000000;"
        "repeat 200; set-exec-node e g 0 k ns=100+$i tag=$i; replay e; end; sync",
        FAKE_CUDA="shuffle=5,buffer_records=16",
    )
    assert [(run.duration_ns, tag_of(run)) for run in trace.runs[1:]] == [(100 + i, i) for i in range(200)]


def test_an_update_that_fails_changes_nothing(record):
    trace = record(
        f"{capture('g', 10)}; graph h; add h a ns=20; instantiate e g; update e h; replay e; sync",
        output=["CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE"],
    )
    assert known_arguments(trace) == trace.durations == [10, 11]


def test_a_disabled_node_is_no_loss(record):
    trace = record(
        f"{capture('g', 10)}; instantiate e g; enable-node e g 0 0; replay e;"
        "enable-node e g 0 1; replay e; sync"
    )
    assert known_arguments(trace) == trace.durations == [11, 10, 11]
    assert trace.complete_report()["executions"] == 3


def test_kernels_of_a_child_graph_are_counted_and_never_misattributed(record):
    trace = record(
        f"{capture('child', 10)}; {capture('other', 20)}; graph g; add g first ns=5; add-child g child;"
        "instantiate e g; replay e; set-exec-child e g 1 other; replay e; sync"
    )
    assert trace.durations == [5, 10, 11, 5, 20, 21]
    assert known_arguments(trace)[0] == 5
    assert_never_stale(trace)
    assert trace.complete_report()["executions"] == 6


def test_a_reused_graph_address_never_inherits_the_old_identity(record):
    one_life = (
        "capture g stream=s; launch k$i stream=s ns=100+$i; end; instantiate e g;"
        "destroy-graph g; replay e; destroy-exec e"
    )
    trace = record(f"repeat 100; {one_life}; end; sync")
    assert len({run.launch.site.function for run in trace.runs}) == 1
    assert known_arguments(trace) == trace.durations == list(range(100, 200))


def test_a_replay_that_spans_many_buffers_and_flushes_is_whole(record):
    trace = record(
        "graph g; repeat 300; add g k ns=2000000+$i; end; instantiate e g; replay e count=2; sync",
        FAKE_CUDA="shuffle=2,buffer_records=7",
    )
    assert known_arguments(trace) == trace.durations == list(range(2_000_000, 2_000_300)) * 2
    assert all(run.launch.site.api == "API_GRAPH_LAUNCH" for run in trace.runs)
    assert trace.complete_report()["executions"] == 600


def test_a_graph_made_on_one_thread_is_replayed_on_others(record):
    trace = record(
        f"{capture('g', 10)}; threads 1; instantiate e g; end; threads 4;"
        "replay e stream=t$t count=50; end; sync"
    )
    assert sorted(known_arguments(trace)) == [10] * 200 + [11] * 200
    assert len({run.launch.site.thread for run in trace.runs}) == 4


def test_a_graph_outlives_the_unloading_of_other_modules(record):
    churn = "repeat 50; module m text=v$i; kernel f module=m name=f$i; unload-module m; end"
    trace = record(f"{capture('g', 10)}; instantiate e g; {churn}; sleep 500; replay e; sync")
    assert [run.node.site.kernel.name for run in trace.runs] == ["a", "b"]


def replays_by_duration(trace):
    """The number of each run's replay, by the run's duration."""
    found = {}
    for run in sorted(trace.runs, key=lambda run: run.start_ns):
        found.setdefault(run.duration_ns, []).append(run.launch and run.launch.range.text)
    return found


LOOP = "add-loop g body 4; add body k ns=20001"
REPLAYS = "instantiate e g; repeat 3; push $i; replay e; pop; end; sync"


@pytest.mark.parametrize("ending", ["", "add g k ns=3;"], ids=["last", "middle"])
def test_the_runs_of_a_loop_belong_to_their_replay(record, ending):
    trace = record(f"set shuffle 1; graph g; add g k ns=2000000; {LOOP}; {ending} {REPLAYS}")
    assert replays_by_duration(trace)[20001] == ["0"] * 4 + ["1"] * 4 + ["2"] * 4


def test_a_loop_that_leads_its_graph_is_not_given_to_the_replay_before(record):
    trace = record(f"graph g; {LOOP}; add g k ns=50000000; {REPLAYS}")
    assert replays_by_duration(trace) == {20001: [None] * 12, 50000000: ["0", "1", "2"]}


def test_a_recapture_runs_nothing_and_leaves_no_stale_origin(record):
    trace = record(
        "capture g stream=s; launch k stream=s ns=5; end;"
        "recapture g stream=s; launch k stream=s ns=6; end;"
        "instantiate e g; replay e; launch k stream=s ns=7; sync"
    )
    assert sorted(trace.durations) == [6, 7]
    assert [run.node.site for run in trace.runs if run.node] == [None]
    assert trace.runs_accounted_for() == 2
