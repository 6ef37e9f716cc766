"""What the ops collector attributes, that PyTorch's own tools agree, and that it does no harm."""

import json
from collections import Counter

import pytest

from support.gpu import python
from support.operators import chain, inputs_of, kind_of, names, path_of, phase_of

DETERMINISTIC = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
STEADY_SAMPLES = [6, 14]


def record(lab, mode):
    return lab.record(python("operators.py", mode), **DETERMINISTIC)


def sampled(recording, events, launched):
    """Those of the steady sampled steps."""
    ends = [mark.start_ns + mark.duration_ns for mark in recording.step_marks]
    return [e for e in events if any(ends[step - 1] <= launched(e) < ends[step] for step in STEADY_SAMPLES)]


def sampled_runs(recording):
    return sampled(recording, recording.runs, lambda run: run.launch.time_ns)


def share(runs, holds):
    held = sum(run.duration_ns for run in runs if run.origin.scope and holds(run.origin.scope))
    return held / sum(run.duration_ns for run in runs)


def check_coverage(runs, note):
    operators = share(runs, lambda s: phase_of(s) != "unknown" and kind_of(s) in ("operator", "fusion"))
    modules = share(runs, lambda s: s.module or phase_of(s) == "optimizer")
    note(f"{operators:.1%} has a phase and an operator, {modules:.1%} a module or the optimizer")
    assert operators >= 0.95
    assert modules >= 0.90


def check_same_without_agent(lab, mode, program):
    assert (
        lab.start_bare("bare", python("operators.py", mode), **DETERMINISTIC).finish().output
        == program.output
    )


@pytest.mark.alone
def test_times_and_shapes_agree_with_torch_profiler(lab, note):
    reference = json.loads(lab.start_bare("reference", python("operators.py", "reference")).finish().output)
    recording = lab.record(python("operators.py", "large")).recording
    runs = sampled_runs(recording)
    check_coverage(runs, note)
    copies = sampled(recording, recording.transfers, lambda copy: copy.start_ns - copy.queued_ns)
    times, shapes = Counter(), {}
    for scope, ns in [(r.origin.scope, r.duration_ns) for r in runs] + [
        (c.scope, c.duration_ns) for c in copies
    ]:
        if scope:
            times[scope.name] += ns / len(STEADY_SAMPLES)
            shapes.setdefault(scope.name, set()).add(
                str([v[1] for v in inputs_of(scope) if type(v) is tuple and v[1]])
            )
    errors = {name: times[name] / ns - 1 for name, ns in reference["ns"].items()}
    note(", ".join(f"{name} {error:+.1%}" for name, error in errors.items()))
    assert max(map(abs, errors.values())) <= 0.03
    for name in errors:
        tensors = ([s for s in row if s and type(s[0]) is int] for row in reference["shapes"][name])
        assert shapes[name] == set(map(str, tensors)), name


def test_checkpointed_layers_are_recomputed(lab, note):
    runs = sampled_runs(record(lab, "recomputing").recording)
    check_coverage(runs, note)
    sigmoids = Counter(
        (phase_of(s), path_of(s)) for run in runs if (s := run.origin.scope).name == "aten::sigmoid"
    )
    assert sigmoids == {
        (phase, f"layers.{i}.mlp"): 2 for phase in ("forward", "recomputation") for i in (0, 1)
    }


def lines_of(fusion):
    return {stack.locations[-1].source for stack in fusion.fusion.stacks}


def check_fusions(runs):
    fusions = [(run, scope) for run in runs for scope in chain(run.origin.scope, "fusion")]
    gates = [
        scope
        for _, scope in fusions
        if "aten::sigmoid" in scope.fusion.operators and not scope.fusion.backward
    ]
    assert {path_of(scope) for scope in gates} == {"layers.0.mlp", "layers.1.mlp"}
    assert all(
        lines_of(scope) >= {"gate = torch.sigmoid(hidden)", "hidden = gate * hidden"} for scope in gates
    )
    assert all(scope.fusion.backward == (phase_of(scope) == "backward") for _, scope in fusions)

    products = [(run, scope) for run, scope in fusions if run.origin.scope.name == "aten::mm"]
    # A region that is only a product may run without generated code.
    scopes = [run.origin.scope for run in runs if run.origin.scope and run.origin.scope.name == "aten::mm"]
    forward = {path_of(scope) for scope in scopes if phase_of(scope) == "forward"}
    assert forward == {"head", *(f"layers.{i}.mlp.{name}" for i in (0, 1) for name in ("up", "down"))}
    assert any("mlp" in path_of(scope) for _, scope in products if scope.fusion.backward)
    for run, _ in products:
        assert run.origin.site.python_stack.locations[-2].file.endswith("operators.py")


@pytest.mark.compiles
@pytest.mark.parametrize("mode", ["compiled", "broken", "graphed"])
def test_compiled_code_names_its_modules_and_lines_with_cold_and_warm_caches(lab, note, mode):
    for _ in ("cold", "warm"):
        program = record(lab, mode)
        runs = sampled_runs(program.recording)
        check_coverage(runs, note)
        check_fusions(runs)
    check_same_without_agent(lab, mode, program)
    launches = sampled(program.recording, program.recording.launches, lambda launch: launch.time_ns)
    entered = [scope for launch in launches for scope in chain(launch.scope)[::-1][: launch.scopes_entered]]
    regions = sum(kind_of(scope) == "compiled_region" for scope in entered) / len(STEADY_SAMPLES)
    assert regions >= 4 if mode == "broken" else regions == 1


@pytest.mark.parametrize("mode", ["subclass", "profiler", "threads", "exit"])
def test_results_are_the_same_as_without_the_agent(lab, mode):
    program = lab.start("recorded", python("operators.py", mode), **DETERMINISTIC).finish()
    check_same_without_agent(lab, mode, program)
    assert not [message for message in program.messages if "another profiler" not in message]
    assert any("aten::mm" in names(launch.scope) for launch in program.recording.launches)


@pytest.mark.compiles
def test_newer_products_have_flops_where_their_shapes_tell(lab, note):
    figures = lab.record(python("newer_products.py")).recording.report()["operators"]
    note(str(figures["derived"]))
    groups, product = 4, 2 * 256 * 512 * 128
    assert figures["derived"]["flops"] == pytest.approx((groups + 1) * product)
    assert figures["flops_incomplete"]


@pytest.mark.alone
def test_decoding_is_judged_by_memory_and_gathers_have_no_rate(lab, note):
    rows = lab.record(python("rates.py")).recording.report("--by", "op", "--top", "0")["rows"]
    rates = {row["operator"] or row["kernel"]: row["rate"] for row in rows}
    note(str(rates))

    def rate_of(word):
        return next(rate for name, rate in rates.items() if word in name)

    for word in ("aten::mm", "attention"):
        assert rate_of(word)["limit"] == "memory" and 0.5 < rate_of(word)["of_peak"] <= 1
    assert (rate_of("read_pages"), rate_of("index_sin")) == (None, None)
    # Its integers are seeds.
    assert rate_of("dropout")["limit"] == "memory"
    assert rate_of("neg")["cached"] or rate_of("neg")["of_peak"] <= 1
