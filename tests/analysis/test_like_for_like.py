"""diff compares steps that were given the same load, and reports a change of load apart."""

import random

import pytest

from support.analysis import diff
from support.machine import MS, US, Machine, at
from support.paced import Loop
from support.scopes import backward_node, module, operator
from support.serving import BASE_NS, REQUEST_NS, Server
from support.traces import Trace, tensor


def traffic(folder, requests, steps=300, extra_ns=lambda step, kind: 0):
    """Each fifth batch is a prefill. The others have one of those numbers of requests."""
    server, dice = Server(folder), random.Random(folder.name)
    server.warm_up()
    for step in range(steps):
        kind, size = ("decode", dice.choice(requests)) if step % 5 else ("prefill", requests[0])
        server.process.step_mark(
            "batch", server.process.now_ns, key="vllm", name=kind, requests=size, tokens=size
        )
        server.work(kind, BASE_NS + size * REQUEST_NS + extra_ns(step, kind), {})
    server.process.close()
    return folder


@pytest.mark.parametrize("heavier", [True, False])
def test_other_traffic_is_reported_apart(judge, tmp_path, heavier):
    runs = [traffic(tmp_path / "light", range(4, 20)), traffic(tmp_path / "heavy", range(12, 48))]
    change = judge(*(runs if heavier else runs[::-1]), 0)
    assert change["relative"] == pytest.approx(0, abs=0.01) and 0.1 < change["matched_share"] < 0.5
    assert judge.result["step"]["excuse"] == ("load" if heavier else None)
    assert f"The load differs, which makes {'+' if heavier else '-'}" in judge.text


def test_lighter_traffic_hides_no_slowdown(judge, tmp_path):
    slower = traffic(tmp_path / "b", range(8, 20), extra_ns=lambda *_: 250 * US)
    change = judge(traffic(tmp_path / "a", range(8, 64)), slower, 3)
    assert judge.result["step"]["relative"] < 0 and change["relative"] == pytest.approx(0.13, abs=0.02)


def test_each_kind_of_a_servers_steps_has_its_change(judge, tmp_path):
    slower = traffic(tmp_path / "b", [8], extra_ns=lambda _, kind: 810 * US * (kind == "prefill"))
    change = judge(traffic(tmp_path / "a", [8]), slower, 3)
    kinds = {kind["name"]: kind["relative"] for kind in change["kinds"]}
    assert kinds == pytest.approx({"prefill": 0.5, "decode": 0}, abs=0.01)
    assert change["relative"] == pytest.approx(0.1, abs=0.005) and "prefill +50%" in judge.text


def with_prompts(folder, requests, prompt_tokens, prompt_ms, steps=200):
    """Each fifth batch is mixed. The arguments are functions of the step's number."""
    server = Server(folder)
    server.warm_up()
    for step in range(steps):
        kind, extra = ("decode", 0) if step % 5 else ("mixed", prompt_tokens(step))
        load = {"requests": requests(step), "tokens": requests(step) + extra}
        server.process.step_mark("batch", server.process.now_ns, key="vllm", name=kind, **load)
        server.work(kind, round((prompt_ms(step) if extra else 1.7) * MS), {})
    server.process.close()
    return folder


def test_the_few_prompts_that_match_stand_for_all_at_their_traffic(judge, tmp_path):
    def run(name, tokens, ms):
        return with_prompts(
            tmp_path / name, lambda _: 8, lambda step: tokens if step % 25 else 90, lambda _: ms
        )

    assert judge(run("a", 40, 7.7), run("b", 200, 9.7), 3)["relative"] == pytest.approx(0.125, abs=0.01)


def test_prompts_at_a_traffic_that_one_run_hardly_had_weigh_little(judge, tmp_path):
    def requests(step):
        return 8 if step % 5 or step == 100 else 64

    light = with_prompts(tmp_path / "a", lambda _: 8, lambda _: 90, lambda _: 7.7)
    heavy = with_prompts(tmp_path / "b", requests, lambda _: 90, lambda _: 9.7)
    assert judge(light, heavy, 0)["relative"] < 0.02


def test_long_steps_that_vary_widen_the_interval_beside_short_ones_that_do_not(judge, tmp_path):
    def run(name):
        return with_prompts(
            tmp_path / name,
            lambda _: 8,
            lambda step: 500 if step % 25 == 0 else 90,
            lambda step: (60, 100)[step // 25 % 2] if step % 25 == 0 else 4,
        )

    # Eight steps of 80 ms, give or take 20, are three fifths of each run.
    assert judge(run("a"), run("b"), 0)["high"] > 0.1


def test_runs_with_no_load_in_common_cannot_be_compared(judge, tmp_path):
    assert judge(traffic(tmp_path / "a", [2]), traffic(tmp_path / "b", [64]), 1) is None
    assert judge.result["verdict"] == "not_comparable"
    assert judge.result["refusal"] == (
        "they have no load in common: a step of the baseline had 2.0 requests and 2.0 tokens, "
        "and one of the new run 63.8 requests and 63.8 tokens"
    )


@pytest.mark.parametrize(("steps", "status"), [(2000, 3), (200, 0)])
def test_a_servers_p99_counts_where_there_are_enough_steps(judge, tmp_path, steps, status):
    slower = traffic(tmp_path / "b", [8], steps, lambda step, _: 650 * US * (step % 33 == 7))
    change = judge(traffic(tmp_path / "a", [8], steps), slower, status)
    assert judge.result["step"]["relative"] < 0.02
    assert (change["figure"], change["relative"] > 0.3) == (("p99", True) if status else ("step", False))


@pytest.mark.parametrize(
    ("after", "status", "relative"),
    [
        ({"samples": 32, "gpu_ms": 20}, 0, 0),
        ({"samples": 32, "gpu_ms": 24}, 3, 0.2),
        ({"samples": 16, "gpu_ms": 13, "tokens": 4096}, 3, 0.3),
        ({"samples": 8, "gpu_ms": 7}, 4, 0.4),
        ({"samples": 8, "gpu_ms": 12}, 3, 1.4),
    ],
    ids=["more", "more and slower", "padding", "fewer", "fewer and slower"],
)
def test_marked_steps_go_by_their_time_for_each_sample(judge, after, status, relative):
    change = judge(Loop(samples=16, tokens=2048), Loop(**after), status)
    assert change["relative"] == pytest.approx(relative, abs=0.01)


def test_steps_of_unknown_size_are_not_scaled(judge):
    assert judge(Loop(60), Loop(30, gpu_ms=20, blocks=2), 3)["relative"] == pytest.approx(1, abs=0.01)
    assert judge.result["step"]["before"]["scale"] == 1


def test_more_steps_with_smaller_grids_may_be_a_smaller_batch(judge):
    change = judge(Loop(40, blocks=400), Loop(160, gpu_ms=5, blocks=100), 4)
    assert (change["figure"], change["relative"]) == ("loop", pytest.approx(1, abs=0.05))
    assert "give samples to tpagent.step(), or a work label" in judge.text


@pytest.mark.parametrize(("steps", "scale"), [(21, 1), (24, 21 / 25), (10, 21 / 11)])
def test_a_work_label_scales_steps_unless_their_count_is_only_off_by_one(tmp_path, steps, scale):
    runs = [
        Loop(count, gpu_ms=ms).write(tmp_path / str(count), labels={"work": "100"})
        for count, ms in ((20, 10), (steps, 10 * scale))
    ]
    assert diff(*runs, 0)["step"]["before"]["scale"] == pytest.approx(scale, rel=0.01)


def unsized(sizes, usual):
    """Half of its steps have the usual size, and the others take turns among those."""

    def size(step):
        return usual if step % 2 else sizes[step // 2 % len(sizes)]

    return Loop(240, "answer", blocks=lambda step: 100 * size(step), gpu_ms=lambda step: 10 + size(step) / 4)


def test_without_sizes_a_loop_that_follows_its_input_is_matched_by_its_grids(judge):
    change = judge(unsized(range(1, 13), 1), unsized(range(1, 13), 12), 0)
    assert change["relative"] == pytest.approx(0, abs=0.01) and judge.result["step"]["relative"] > 0.1


def test_an_unmarked_step_is_matched_with_the_next_one_that_it_prepares(judge, tmp_path):
    def run(name, period):
        machine = Machine(Trace(tmp_path / name).process(host_collector=True))
        for step in range(400):
            is_prompt = step % period == 0
            machine.host(MS * is_prompt + 200 * US)
            for line in (30, 31):
                blocks = 5000 if is_prompt else 100 + step % 13
                machine.launch(f"layer{line}", 500 * US, at("forward", line), blocks=blocks)
            machine.synchronize(at("sample", 40))
        machine.process.close()
        return tmp_path / name

    change = judge(run("light", 40), run("heavy", 3), 0)
    assert change["relative"] == pytest.approx(0, abs=0.01) and judge.result["step"]["relative"] > 0.2


def test_occasional_work_that_comes_more_often_is_no_load(judge):
    judge(unsized([1, 12], 1), unsized([1, 12], 12), 3)


def trainer(folder, *, samples=8, batches=1, sequence=128):
    """Its marks give no size."""
    machine = Machine(Trace(folder).process(host_collector=True))
    embed = [module("", "Model"), operator("aten::embedding", tensor([99, 64]), tensor([samples, sequence]))]
    work = {"duration_ns": samples * sequence * 4 * US, "blocks": samples * sequence}
    for step in range(30):
        sampled = step in (4, 5, 6)
        if step in (4, 7):
            machine.process.sample_operators(sampled)
        for _ in range(batches):
            machine.launch("embed", stack=at("forward", 30), scopes=embed * sampled, **work)
            node = backward_node("EmbeddingBackward0", embed, at("forward", 30))
            machine.launch("gradient", thread=2, scopes=[node] * sampled, **work)
        start_ns = machine.now_ns
        machine.launch("adam", MS // 10, at("step", 40))
        machine.process.step_mark("optimizer", start_ns, machine.now_ns - start_ns)
        machine.synchronize(at("log", 41))
    machine.process.close()
    return folder


@pytest.mark.parametrize(
    ("change", "status", "scale"),
    [({"samples": 16}, 0, 2), ({"batches": 4}, 0, 4), ({"sequence": 256}, 3, 1)],
)
def test_a_trainers_samples_come_from_its_models_input(judge, tmp_path, change, status, scale):
    judge(trainer(tmp_path / "a"), trainer(tmp_path / "b", **change), status)
    assert judge.result["step"]["before"]["scale"] == scale
    assert (f"a step has {8 * scale} samples, and had 8 samples" in judge.text) == (scale > 1)


def test_a_main_loop_that_became_a_side_loop_is_not_compared_with_another(judge, tmp_path):
    def run(name, **steps):
        server = Server(tmp_path / name)
        for _ in range(3):
            for kind, count in steps.items():
                for _ in range(count):
                    server.block(kind, 10 * MS)
        server.process.close()
        return tmp_path / name

    runs = run("a", encode=20, rank=4), run("b", encode=20, rank=60)
    judge(*runs, 1)
    assert judge.result["refusal"].startswith("the main loops differ: that of the baseline, 'encode', runs")
    judge(*runs, 0, "--step-kind", "encode")
