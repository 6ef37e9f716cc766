"""Which of a program's loops is the step, and which are beside it."""

import itertools
import random

import numpy
import pytest

from support.analysis import report
from support.command import tpagent
from support.large_traces import write_repeated_frames
from support.loops import QUEUE, backward, counts, medians, total, train, update
from support.machine import MODULE_CALL, MS, US, at
from support.scopes import module
from support.traces import Trace


def fill_the_sample(machine, stack):
    """Launches more kernels than steps are first sought in. Machine would take long over them."""
    process = machine.process
    ids = process.context(machine.kernel("convert"), stack=stack)
    ids["geometry"] = process.entry("geometries", name="convert", grid=[1] * 3, block=[1] * 3)
    process.totals.setdefault("first_run_ns", process.now_ns)
    process.total_ns = 0
    process.flush()
    write_repeated_frames(process, [ids], 20_000, 21, numpy.random.default_rng(1))


def layer(machine, caller, index, scopes=False):
    """Takes 1 ms, and has weights of its own."""
    for line, name in enumerate(("norm", "up", "act", "down"), 20):
        stack = [*caller, MODULE_CALL, ("/app/model.py", line, "forward", "")]
        named = [module("", "Model"), module(f"layers.{index}", "Block")] if scopes else ()
        machine.launch(name, 250 * US, stack, args=bytes([index]), scopes=named)


@pytest.mark.parametrize(
    ("critics", "generators", "marked"),
    [(1, 1, False), (1, 1, True), (3, 1, False), (3, 1, True), (5, 2, True)],
)
def test_optimizers_that_take_turns_make_one_step(machine, steps_of, marked, critics, generators):
    for _ in range(12):
        for _ in range(critics):
            train(machine, "critic", 1, marked)
        for _ in range(generators):
            train(machine, "generator", 2, marked)
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"train": 11 * (critics + generators)}, 12)
    assert steps["executions"] % 1 == 0


def test_an_optimizer_that_is_made_anew_goes_on_with_the_same_steps(machine, steps_of):
    for fold in range(3):
        for _ in range(20):
            train(machine, "fit", key=fold + 1)
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"train": 11}, 60)


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("batches", [5, 40])
def test_an_evaluation_from_the_same_line_has_no_backward_pass(machine, steps_of, marked, batches):
    for _ in range(4):
        for trains in [True] * 20 + [False] * batches:
            machine.forward(at("run_epoch", 30))
            machine.launch("argmax", 10 * US, at("run_epoch", 31))
            # A second module may be called from the model's line.
            machine.launch("loss", 10 * US, at("run_epoch", 30 if batches == 5 else 32, MODULE_CALL))
            if trains:
                backward(machine, at("run_epoch", 33))
                update(machine, at("run_epoch", 34), marked=marked)
            machine.fetch(at("run_epoch", 35))
    steps = steps_of()
    assert medians(steps) == {"train": 11, "evaluate": 7}
    assert steps["mean_ns"] == pytest.approx(11 * MS, rel=0.02)
    assert counts(steps)["evaluate"] >= 4 * batches - 1


def test_what_follows_the_optimizer_counts_once_for_each_step(machine, steps_of):
    for _ in range(4):
        for _ in range(10):
            train(machine, "fit")
            for _ in range(7):
                machine.launch("average", 10 * US, at("fit", 33))
        for _ in range(3):
            machine.forward(at("score", 60))
    steps = steps_of()
    assert (total(steps), counts(steps)["evaluate"]) == (40, 12)
    assert steps["executions"] == pytest.approx(14 + 4 + 1 + 7, abs=0.2)


def test_an_evaluation_that_first_comes_after_the_sample_is_a_kind_too(machine, steps_of):
    for step in range(1, 61):
        train(machine, "fit")
        if step == 20:
            fill_the_sample(machine, at("fit", 33))
        for _ in range(5 * (step in (40, 50))):
            machine.forward(at("score", 60))
        machine.process.flush()
    steps = steps_of()
    assert (medians(steps), counts(steps)["evaluate"], total(steps)) == ({"train": 11, "evaluate": 7}, 10, 60)


def test_a_long_start_does_not_hide_the_loop_after_it(machine, steps_of):
    fill_the_sample(machine, at("load", 10))
    for _ in range(700):
        machine.forward(at("predict", 30))
        machine.fetch(at("predict", 31))
        machine.process.flush()
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"predict": 7}, 700)


def test_marks_that_begin_after_the_sample_give_the_steps(machine, steps_of):
    fill_the_sample(machine, at("fit", 30))
    for _ in range(5):
        machine.launch("convert", 10 * MS, at("fit", 30))
        machine.process.step_mark("optimizer", machine.now_ns - 100, 100)
    steps = steps_of()
    assert (steps["source"], total(steps)) == ("optimizer", 5)


@pytest.mark.parametrize("head", [False, True])
@pytest.mark.parametrize("layers", [4, 48])
def test_layers_that_a_function_calls_in_turn_are_no_steps(machine, steps_of, layers, head):
    for _ in range(20):
        for index in range(layers):
            layer(machine, at("predict", 30), index)
        if head:
            machine.launch("argmax", 5 * US, at("predict", 31))
        machine.synchronize(at("predict", 32))
    assert medians(steps_of()) == {"predict": layers}


def test_only_modules_show_where_a_call_of_equal_layers_ends(machine, steps_of):
    for step in range(30):
        for index in range(12):
            layer(machine, at("predict", 30), index, scopes=step == 5)
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"predict": 12}, 30)


@pytest.mark.parametrize("every", [3, 10, 200])
def test_logging_makes_no_step(machine, steps_of, every):
    for step in range(1, 801):
        for name in ["gather", *["gemm", "fusion"] * 4, "reduce"]:
            machine.launch(name, 100 * US, at("fit", 30))
        if step % every == 0:
            machine.fetch(at("fit", 32))
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"fit": 1}, 800)


def test_an_environment_may_be_called_torch(machine, steps_of):
    for _ in range(10):
        machine.forward(
            [("/opt/torch/app/main.py", 3, "main", ""), ("/opt/torch/app/main.py", 9, "answer", "")]
        )
        machine.launch(
            "argmax",
            5 * US,
            [("/opt/torch/app/main.py", 3, "main", ""), ("/opt/torch/app/main.py", 10, "answer", "")],
        )
    assert medians(steps_of()) == {"answer": 7}


def test_one_pass_of_a_model_has_no_steps(machine, steps_of):
    machine.forward(at("predict", 30), layers=32)
    assert steps_of() is None


def test_a_model_between_the_steps_of_another_is_a_kind_beside_them(machine, steps_of):
    for _ in range(6):
        for _ in range(25):
            machine.forward(at("denoise", 30))
            machine.launch("step", 10 * US, at("denoise", 31))
        for _ in range(8):
            for line in (10, 11):
                machine.launch(
                    "convolve", MS, at("to_image", 40, MODULE_CALL, ("/app/vae.py", line, "forward", ""))
                )
        machine.fetch(at("to_image", 41))
    steps = steps_of()
    assert medians(steps) == {"denoise": 7, "to_image": 16}
    assert [kind["beside"] for kind in steps["kinds"]] == [False, True]


def test_a_prefill_may_share_its_line_with_other_kernels(machine, steps_of):
    for _ in range(10):
        machine.launch("random", US, at("answer", 20))
        machine.forward(at("answer", 20), duration_ns=MS)
        machine.launch("argmax", US, at("answer", 20))
        for _ in range(12):
            machine.forward(at("answer", 22), duration_ns=100 * US)
            machine.fetch(at("answer", 23))
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"decode": 1.41, "prefill": 14}, 130)


@pytest.mark.parametrize("eager_share", [0.05, 0.5, 0.85])
def test_a_step_may_take_one_of_several_ways(machine, steps_of, eager_share):
    dice = random.Random(4)
    for graph in range(1, 5):
        machine.capture(graph, [500 * US] * 14, at("capture", 10))
    for _ in range(300):
        for _ in range(dice.choice([0, 0, 0, 1, 3])):
            machine.launch("admit", 5 * US, at("engine", 20))
        for _ in range(1 + (dice.random() < 0.02)):
            machine.synchronize(at("engine", 18))
            machine.synchronize(at("engine", 19))
        machine.launch("prepare", 5 * US, at("engine", 21))
        if dice.random() < eager_share:
            machine.forward(at("engine", 22))
        else:
            machine.replay(dice.randint(1, 4), at("engine", 23))
        for _ in range(dice.randint(1, 6)):
            machine.launch("penalize", US, at("engine", 24))
            machine.fetch(at("engine", 24))
        machine.launch("sample", 5 * US, at("engine", 25))
    steps = steps_of()
    assert (medians(steps), total(steps)) == ({"engine": 7.1}, 300)


def test_between_windows_the_pieces_of_a_model_are_one_step(tmp_path):
    dice = random.Random(5)
    with Trace(tmp_path).process(every_ns=10**9) as process:
        end_ns = process.now_ns
        for _ in range(400):
            graphs = dice.choice([[1], [2], [2], range(10, 19), range(20, 29)])
            for index, graph in enumerate(graphs):
                process.step_mark("replay", end_ns + index * 100 * US, key=graph)
            end_ns += 2 * MS
        process.wait(end_ns - process.now_ns, "between_windows")
    steps = report(tmp_path)["steps"]
    assert (total(steps), steps["mean_ns"]) == (400, pytest.approx(2 * MS))


@pytest.mark.parametrize("threads", [3, 300])
def test_each_request_of_a_pool_is_a_step(machine, steps_of, threads):
    dice, numbers = random.Random(6), itertools.cycle(range(10, 10 + threads))
    for thread in itertools.islice(numbers, 300):
        context = {"thread": thread, "stream": thread}
        machine.forward(at("handle", 30), **context)
        machine.process.timed_call(
            "cuStreamSynchronize", machine.now_ns, 7 * MS - 60 * US, stack=at("handle", 31), thread=thread
        )
        asleep_ns, pause_ns = machine.now_ns + 8 * MS, dice.choice([3, 3, 20, 100]) * MS
        machine.process.now_ns += pause_ns
        machine.process.sample(asleep_ns, at("work", 10, *QUEUE), "outside_gil", thread=thread)
    steps = steps_of()
    assert total(steps) == 300
    assert medians(steps) == {"handle": 7}


def test_marked_steps_of_several_threads_all_count(machine, steps_of):
    for _ in range(50):
        start_ns = machine.now_ns
        machine.forward(at("handle", 30))
        machine.synchronize()
        for thread in (1, 2, 3):
            length_ns = machine.now_ns - start_ns
            machine.process.step_mark(
                "call", start_ns + thread - 1, length_ns - 3, key="block", thread=thread
            )
    steps = steps_of()
    assert (total(steps), medians(steps)) == (150, {"step": 7})


@pytest.mark.parametrize(("function", "milliseconds"), [("train:answer", 35), ("app.train:Model.token", 7)])
def test_a_function_that_is_named_later_is_the_step(machine, steps_of, tmp_path, function, milliseconds):
    for _ in range(10):
        machine.launch("begin", 10 * US, at("answer", 19))
        for _ in range(5):
            machine.forward(at("answer", 20, ("/app/train.py", 50, "token", "")))
            machine.fetch(at("answer", 21))
    steps = steps_of("--step", function)
    assert (steps["source"], steps["p50_ns"]) == ("python", pytest.approx(milliseconds * MS, rel=0.02))
    assert (
        "No steps: nothing was launched in calls of other:answer"
        in tpagent("report", tmp_path, "--step", "other:answer").stdout
    )


@pytest.mark.parametrize("seed", range(40))
def test_rare_work_of_any_rhythm_leaves_the_step_alone(machine, steps_of, seed):
    dice = random.Random(seed)
    count, trains, waits = dice.choice([12, 60, 150]), dice.random() < 0.5, dice.random() < 0.5
    chores = []
    for line in range(50, 50 + dice.randint(1, 5)):
        period, share = dice.randint(2, count), dice.random() ** 2
        when = dice.choice(
            [range(period - 1, count, period), [n for n in range(count) if dice.random() < share]]
        )
        chores.append((line, set(when), dice.randint(1, 4), dice.random() < 0.5))

    def do_chores(step, first):
        for line, when, repeats, comes_first in chores:
            for _ in range(repeats * (step in when and comes_first == first)):
                machine.launch("chore", 5 * US, at("loop", line))
                machine.fetch(at("loop", line))

    for step in range(count):
        do_chores(step, first=True)
        if trains:
            train(machine, "loop", marked=seed % 2)
        else:
            machine.forward(at("loop", 30))
        if waits:
            machine.fetch(at("loop", 40))
        do_chores(step, first=False)
    steps = steps_of()
    assert list(medians(steps).values()) == [11 if trains else 7]
    # Two calls of a model with nothing between them look like one, if that happens only once.
    assert count - (not trains and not waits) <= total(steps) <= count


def sweep(machine, line, duration_ns=MS, function="solve"):
    """Two kernels that work on the same memory each time."""
    for offset, name in enumerate(("red", "black")):
        machine.launch(name, duration_ns // 2, at(function, line + offset), args=b"grid")


@pytest.mark.parametrize("calls", [2, 3])
def test_what_happens_twice_is_no_loop(machine, steps_of, calls):
    for _ in range(calls):
        machine.forward(at("predict", 30))
        machine.fetch(at("predict", 31))
    assert (steps_of() is None) == (calls == 2)


def test_an_epochs_last_step_counts_though_it_prepares_no_next_batch(machine, steps_of):
    for _ in range(3):
        for step in range(15):
            if step < 14:
                machine.launch("normalize", MS, at("predict", 20))
            machine.forward(at("predict", 30))
            machine.launch("softmax", MS, at("predict", 31))
    assert total(steps_of()) == 45


def test_two_passes_over_the_data_are_no_steps(machine, steps_of):
    for _ in range(2):
        machine.launch("shuffle", 5 * MS, at("epoch", 20))
        for _ in range(20):
            sweep(machine, 30)
    assert medians(steps_of()) == {"solve": 1}


@pytest.mark.parametrize(("sweeps", "step_ms"), [(4, 4.01), (50, 1)], ids=["few", "many"])
def test_a_few_sweeps_are_parts_of_a_step_and_many_are_steps(machine, steps_of, sweeps, step_ms):
    for _ in range(20):
        for _ in range(sweeps):
            sweep(machine, 30)
        machine.launch("residual", 10 * US, at("solve", 40))
    assert medians(steps_of()) == {"solve": step_ms}


def test_hundreds_of_batches_are_not_the_layers_of_an_epoch(machine, steps_of):
    for _ in range(4):
        for batch in range(200):
            layer(machine, at("embed", 30), batch)
        machine.launch("gather", 10 * US, at("embed", 31))
    assert medians(steps_of()) == {"embed": 1}


def test_a_loop_with_a_third_of_the_work_is_a_part_of_the_step(machine, steps_of):
    dice = random.Random(1)
    for _ in range(40):
        machine.launch("advect", 10 * MS, at("advance", 20))
        for _ in range(dice.randint(3, 7)):
            sweep(machine, 30, function="advance")
            machine.fetch(at("advance", 32))
    assert total(steps_of()) == 40


@pytest.mark.parametrize(
    ("token_us", "kinds"), [(30, {"prefill", "decode"}), (2, {"answer"})], ids=["a fifth", "a fiftieth"]
)
def test_tokens_are_steps_after_long_prompts_unless_they_hardly_matter(machine, steps_of, token_us, kinds):
    dice = random.Random(1)
    for _ in range(12):
        machine.forward(at("answer", 20), duration_ns=MS if token_us > 5 else 5 * MS)
        for _ in range(dice.randint(5, 12)):
            machine.forward(at("answer", 22), duration_ns=token_us * US)
            machine.fetch(at("answer", 23))
    assert set(counts(steps_of())) == kinds


def test_saving_the_results_of_one_long_computation_is_no_loop_of_steps(machine, steps_of):
    machine.launch("factorize", 1000 * MS, at("compute", 20))
    for _ in range(20):
        machine.launch("pack", 10 * US, at("save", 30))
        machine.fetch(at("save", 31))
    assert steps_of() is None


def test_a_loop_of_tiny_kernels_outweighs_a_shorter_one_of_larger_kernels(machine, steps_of):
    for _ in range(10):
        sweep(machine, 10, 200 * US, "set_up")
    for _ in range(500):
        sweep(machine, 30, 2 * US)
    assert counts(steps_of()).keys() == {"solve"}


def test_a_compilers_benchmarks_are_not_the_steps_though_they_take_longer(machine, steps_of):
    for candidate in range(30):
        machine.process.kernel(f"candidate{candidate}")
        machine.host(MS)
        sweep(machine, 10, 5 * MS, "tune")
        machine.synchronize()
    for _ in range(30):
        sweep(machine, 30)
    assert medians(steps_of()) == {"solve": 1}


def test_a_loop_that_loads_kernels_only_at_first_is_not_taken_for_a_compilers(machine, steps_of):
    for step in range(30):
        if step < 5:
            machine.process.kernel(f"shape{step}", lazy=True)
        sweep(machine, 30, 5 * MS)
        machine.synchronize()
    for _ in range(30):
        sweep(machine, 50, function="check")
    assert counts(steps_of()).keys() == {"solve"}


@pytest.mark.parametrize("marked", [False, True])
def test_an_optimizer_that_seldom_steps_makes_no_round(machine, steps_of, marked):
    for step in range(1, 161):
        train(machine, "fit", 1, marked)
        if step % 40 == 0:
            train(machine, "tune_temperature", 2, marked)
    assert medians(steps_of())["train"] == 11


def test_a_test_that_takes_longer_than_the_training_is_beside_it(machine, steps_of):
    for _ in range(20):
        train(machine, "fit")
    for _ in range(80):
        machine.forward(at("score", 60), variant="_inference")
    assert medians(steps_of()) == {"train": 11, "evaluate": 7}


def test_a_tiny_model_between_the_steps_is_no_kind_of_its_own(machine, steps_of):
    for step in range(1, 61):
        train(machine, "fit")
        if step % 10 == 0:
            machine.forward(at("probe", 60), duration_ns=5 * US)
    assert counts(steps_of()).keys() == {"train"}


def test_an_odd_batch_on_one_gpu_leaves_a_round_of_the_gpus_one_step(machine, steps_of):
    for step in range(60):
        for device in (0, 1):
            machine.forward(at("predict", 30), device=device, variant="_odd" * (step == 30 and device))
            machine.launch("argmax", 5 * US, at("predict", 31), device=device)
    assert total(steps_of()) == 60


def test_a_first_call_that_prepares_does_not_hide_the_calls_of_a_model(machine, steps_of):
    for request in range(3):
        if not request:
            machine.launch(
                "cache", 10 * US, at("answer", 30, MODULE_CALL, ("/app/model.py", 5, "forward", ""))
            )
        for _ in range(20):
            machine.forward(at("answer", 30))
        machine.fetch(at("answer", 31))
    assert medians(steps_of()) == {"answer": 7}


def test_a_servers_empty_turns_are_no_steps(machine, steps_of):
    dice = random.Random(1)
    for _ in range(300):
        if dice.random() < 0.05:
            machine.launch("admit", 5 * US, at("engine", 17))
        for line, duration_ns in [(19, 5 * US), (20, 300 * US)]:
            if dice.random() < 0.05:
                machine.launch("release", duration_ns, at("engine", line))
                machine.synchronize(at("engine", 18))
        machine.launch("prepare", 5 * US, at("engine", 21))
        machine.forward(at("engine", 22))
        machine.launch("sample", 5 * US, at("engine", 25))
        machine.synchronize(at("engine", 18))
    assert total(steps_of()) == 300


def test_one_pass_of_a_few_layers_without_a_head_has_no_steps(machine, steps_of):
    for index in range(6):
        layer(machine, at("embed", 30), index)
    assert steps_of() is None


def test_calls_with_nothing_between_them_are_steps_though_the_first_prepares(machine, steps_of):
    machine.launch("cache", 10 * US, at("answer", 30, MODULE_CALL, ("/app/model.py", 5, "forward", "")))
    for _ in range(30):
        machine.forward(at("answer", 30))
    assert medians(steps_of()) == {"answer": 7}


def test_a_few_checks_do_not_replace_a_loop_that_keeps_compiling(machine, steps_of):
    for step in range(30):
        machine.process.kernel(f"shape{step}")
        sweep(machine, 30, 5 * MS)
        machine.synchronize()
    for _ in range(4):
        sweep(machine, 50, function="check")
    assert counts(steps_of()).keys() == {"solve"}
