"""NVTX ranges and marks, from two libraries that each hold a copy of NVIDIA's nvtx3 headers."""

import pytest
from agent_harness import ANY, range_path, tpagent

from support import fake


def spans(trace):
    return sorted(
        (span.kind.removeprefix("SPAN_KIND_"), span.range.domain, span.range.text) for span in trace.spans
    )


def paths(trace):
    return [range_path(run.launch.range) for run in trace.runs]


def test_a_launch_has_the_ranges_that_are_open(record):
    trace = record("launch k; push outer; launch k; push inner; launch k; pop; launch k; pop; launch k; sync")
    assert paths(trace) == [[], ["outer"], ["outer", "inner"], ["outer"], []]
    inner, outer = trace.spans
    launch_ns = trace.runs[2].launch.time_ns
    assert outer.start_ns <= inner.start_ns <= launch_ns <= inner.start_ns + inner.duration_ns
    assert inner.start_ns + inner.duration_ns <= outer.start_ns + outer.duration_ns
    assert inner.thread == trace.runs[2].launch.site.thread


@pytest.mark.parametrize("domain", ["", "nccl"])
@pytest.mark.parametrize(
    "form", ["ascii", "wide", "attributes", "registered", "payload", "payload-registered", "payload-embedded"]
)
def test_every_form_of_text_is_recorded(record, form, domain):
    how = f"form={form} domain={domain}"
    trace = record(
        f"init; push pé {how}; launch k; pop {how}; mark m€ {how}; start s𝄞 {how}; stop s𝄞 {how}; sync"
    )
    assert spans(trace) == [("MARK", domain, "m€"), ("PUSH_POP", domain, "pé"), ("START_END", domain, "s𝄞")]
    assert paths(trace) == [["pé"]]


def test_every_copy_of_nvtx_shares_one_stack_of_ranges(record):
    trace = record(
        "init; push a; push b copy=nvtx_b; launch k; pop; launch k; pop copy=nvtx_b; launch k; sync"
    )
    assert paths(trace) == [["a", "b"], ["a"], []]


def test_each_domain_pops_its_own_ranges(record):
    trace = record("init; push a domain=d; push b; pop domain=d; launch k; pop; launch k; sync")
    assert [span.range.text for span in trace.spans] == ["a", "b"]
    assert paths(trace) == [["b"], []]


def test_a_range_opened_before_cuda_starts_is_kept(record):
    trace = record("push early; launch k; pop; sync")
    assert paths(trace) == [["early"]]
    assert spans(trace) == [("PUSH_POP", "", "early")]


def test_the_cuda_variable_alone_catches_later_nvtx_calls(record):
    assert paths(record("init; push r; launch k; pop; sync", NVTX_INJECTION64_PATH=None)) == [["r"]]


def test_a_program_with_nvtx_and_no_cuda_writes_nothing(record):
    assert not record("repeat 100000; push r; pop; end; mark m").folder.exists()


def test_threads_have_their_own_ranges(record):
    trace = record("init; push main; threads 4; push t$t; launch k ns=100+$t stream=s$t; pop; end; pop; sync")
    assert sorted((run.duration_ns, range_path(run.launch.range)) for run in trace.runs) == [
        (100 + t, [f"t{t}"]) for t in range(4)
    ]


def test_threads_may_use_wide_text_at_once(record):
    trace = record("launch k; mark first; threads 4; repeat 1000; push é$t form=wide; pop; end; end; sync")
    assert spans(trace)[1:] == [("PUSH_POP", "", f"é{t}") for t in range(4) for _ in range(1000)]


def test_a_range_may_end_on_another_thread(record):
    trace = record("launch k; start load; start other; sleep 20; threads 1; stop load; end; stop other; sync")
    assert [span.thread for span in trace.spans] == [trace.runs[0].launch.site.thread] * 2
    assert all(span.duration_ns >= 20_000_000 for span in trace.spans)
    assert spans(trace) == [("START_END", "", "load"), ("START_END", "", "other")]


def test_a_reused_text_buffer_gives_the_new_text(record):
    trace = record("init; repeat 100; push step$i; launch k; pop; end; sync")
    assert paths(trace) == [[f"step{i}"] for i in range(100)]


def test_a_long_lived_range_outlasts_frames(record):
    trace = record("init; push epoch; repeat 3; launch k; sleep 300; end; pop; sync")
    assert paths(trace) == [["epoch"]] * 3


def test_unbalanced_calls_do_no_harm(record):
    trace = record("init; pop; pop domain=d; stop never; start s; stop s; stop s; push open; launch k; sync")
    assert paths(trace) == [["open"]]
    assert [text for _, _, text in spans(trace) if text != "open"] == ["s"]


def test_ranges_nested_beyond_the_limit_unwind_correctly(record):
    trace = record(
        "init; push base; repeat 5000; push deep; end; launch k; repeat 5000; pop; end; launch k; sync"
    )
    assert paths(trace)[1] == ["base"]
    assert trace.complete_report()["executions"] == 2


def test_a_huge_text_costs_only_its_tail(record):
    trace = record(f"init; push {'x' * 3_000_000}; launch k; pop; sync", warnings=ANY)
    assert trace.runs[0].launch.range.text.startswith("x" * 200)
    assert trace.complete_report()["executions"] == 1


def test_a_range_may_end_through_the_payload_extension(record):
    trace = record(
        "init; push a domain=d; launch k; pop domain=d form=payload-plain; launch k;"
        "start b domain=d; launch k; stop b domain=d form=payload-plain; launch k; sync"
    )
    assert paths(trace) == [["a"], [], ["b"], []]
    assert spans(trace) == [("PUSH_POP", "d", "a"), ("START_END", "d", "b")]


def test_a_payloads_text_is_its_message_within_its_field_or_else_its_schemas_name(record):
    trace = record(
        "init; push 123456789 form=payload-embedded; push unread form=payload-plain; launch k; sync"
    )
    assert paths(trace) == [["12345678", "transfer"]]


def test_started_and_pushed_ranges_nest_in_the_order_in_which_they_began(record):
    trace = record(
        "launch k; push p; start a; launch k; start b; push q; launch k; stop a; launch k; pop; pop;"
        "launch k; push p; launch k; stop b; launch k; sync"
    )
    assert ["".join(path) for path in paths(trace)] == ["", "pa", "pabq", "pbq", "b", "bp", "p"]
    assert trace.complete_report("--nvtx", "b")["executions"] == 4


def test_a_started_range_holds_the_launches_of_every_thread(record):
    trace = record("init; start request; threads 3; launch k stream=s$t; end; stop request; launch k; sync")
    assert sorted(paths(trace)) == [[]] + [["request"]] * 3


def test_started_ranges_of_one_name_count_once(record):
    trace = record("init; repeat 300; start request; end; launch k; stop request; launch k; sync")
    assert paths(trace) == [["request"]] * 2


def test_of_too_many_started_ranges_a_launch_keeps_the_newest_and_says_so(record):
    trace = record("init; repeat 100; start r$i; end; launch k; launch k; sync", warnings=1)
    assert paths(trace) == [[f"r{i}" for i in range(68, 100)]] * 2


def test_a_range_is_written_if_any_part_of_it_was_recorded(start):
    session = start("launch k; push before; start before; launch k; sync")

    def command(word):
        tpagent("ctl", session.folder, word)

    session.await_runs(2)
    command("stop")
    session.send("pop; stop before; push paused; pop; mark paused; push around; start around; push after")
    command("start")
    session.send("launch k; pop; sync")
    command("stop")
    trace = session.finish("pop; stop around")
    assert [text for _, _, text in spans(trace)] == ["after", "around", "before", "around", "before"]
    assert paths(trace)[-1] == ["around", "around", "after"]


def test_a_backward_pass_is_in_the_ranges_of_its_caller_alone(record_python):
    trace = record_python("backward_thread.py", fake.FOLDER, TPAGENT_COLLECT="python,nvtx")

    def paths_of(name):
        return ["/".join(range_path(run.launch.range)) for run in trace.runs_of(name)]

    assert paths_of("nested") == [f"step {step}/backward{node}" for step in (0, 1) for node in ("", "/node")]
    assert paths_of("among_others") == ["mine", "mine/node"]
    assert paths_of("outside") == paths_of("ambiguous") == ["", "node"]
