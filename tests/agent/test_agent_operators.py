"""The ops collector, with a real PyTorch on the CPU whose operators launch fake kernels."""

import os
import sys
from collections import Counter

import pytest
from agent_harness import ANY, PROGRAMS

from support import fake
from support.operators import chain, inputs_of, kind_of, names, path_of, phase_of

# To try another version of PyTorch, name its interpreter.
PYTHON = os.environ.get("TPAGENT_TEST_TORCH_PYTHON", sys.executable)
LINEARS = ["layers.0.up", "layers.0.down", "layers.1.up", "layers.1.down"]


@pytest.fixture(scope="module")
def tour(record_python):
    return record_python("torch_tour.py", python=PYTHON, output=ANY)


@pytest.fixture(scope="module")
def steps(record_python):
    return record_python("torch_steps.py", python=PYTHON)


def launches_in(trace, case, operator=None, phase=None):
    return [
        launch
        for launch in trace.launches
        if case in names(launch.scope, "user")
        and operator in (None, launch.scope.name)
        and phase in (None, phase_of(launch.scope))
    ]


def scopes_in(*selection):
    return [launch.scope for launch in launches_in(*selection)]


def test_a_forward_kernel_has_its_modules_operators_and_inputs(tour):
    products = scopes_in(tour, "training", "aten::mm", "forward")
    assert [path_of(scope) for scope in products] == LINEARS
    assert [(kind_of(scope), scope.name, scope.class_name) for scope in chain(products[3])] == [
        ("user", "training", ""),
        ("module", "", "Model"),
        ("module", "layers.1", "Block"),
        ("module", "layers.1.down", "Linear"),
        ("operator", "aten::linear", ""),
        ("operator", "aten::matmul", ""),
        ("operator", "aten::mm", ""),
    ]
    assert products[3].module.root_class == "Model"
    assert inputs_of(products[3]) == [("float32", [4, 16], [16, 1]), ("float32", [16, 8], [1, 16])]


@pytest.mark.parametrize("case", ["training", "backward_on_another_thread", "profiled"])
def test_a_backward_kernel_has_the_module_and_line_of_its_forward_operator(tour, case):
    products = scopes_in(tour, case, "aten::mm", "backward")
    assert [path_of(scope) for scope in products[::2]] == LINEARS[::-1]
    (node,) = chain(scopes_in(tour, case, "aten::cos")[0], "backward_node")
    assert (node.name, node.forward.name, path_of(node)) == ("SinBackward0", "aten::sin", "layers.1")
    assert node.forward_stack.locations[-1].source == "hidden = torch.sin(hidden)"


def test_the_optimizer_and_the_work_before_it_are_no_forward_pass(tour):
    (update,) = scopes_in(tour, "training", "aten::_foreach_add_")
    assert (phase_of(update), names(update, "user")[-1]) == ("optimizer", "Optimizer.step#SGD.step")
    assert inputs_of(update)[0] == {"type": "tensors", "length": 4, "numel": 512, "bytes": 2048}
    assert [phase_of(scope) for scope in scopes_in(tour, "training", "aten::_foreach_norm")] == ["unknown"]


@pytest.mark.parametrize("case", ["recomputing", "reentering"])
def test_checkpointing_is_recomputation_in_the_same_modules(tour, case):
    sines = [(phase_of(scope), path_of(scope)) for scope in scopes_in(tour, case, "aten::sin")]
    assert sines == [
        ("forward", "layers.0"),
        ("forward", "layers.1"),
        ("recomputation", "layers.1"),
        ("recomputation", "layers.0"),
    ]
    products = scopes_in(tour, case, "aten::mm", "backward")
    assert Counter(map(path_of, products)) == dict.fromkeys(LINEARS, 2)


def test_a_backward_pass_that_builds_a_graph_is_no_recomputation(tour):
    assert [phase_of(scope) for scope in scopes_in(tour, "second_derivative", "aten::cos")] == ["backward"]


def test_paths_start_at_the_model_however_it_is_entered_or_wrapped(tour):
    assert list(map(path_of, scopes_in(tour, "entered_by_forward", "aten::mm"))) == LINEARS
    products = scopes_in(tour, "wrapped", "aten::mm")
    assert list(map(path_of, products)) == [*LINEARS[:3], "layers.1.down.0"]
    assert {scope.module.root_class for scope in products} == {"Model"}


@pytest.fixture(scope="module")
def models(record_python):
    return record_python("torch_models.py", python=PYTHON)


def test_a_module_that_is_entered_by_its_forward_method_has_its_path(models):
    modules = [names(scope, "module") for scope in scopes_in(models, "teacher")]
    first, last = ["", "stages.0"], ["", "stages.1"]
    assert modules == [[*first, "stages.0.up"], first, [*last, "stages.1.up"], last]


def test_a_model_has_the_name_under_which_the_program_holds_it(models):
    found = {(names(launch.scope, "user")[0], launch.scope.module.root_name) for launch in models.launches}
    assert len(found) == 8
    assert all(expected == name for expected, name in found), found


def test_a_module_is_not_taken_for_an_earlier_one_at_its_address(tour):
    found = Counter((scope.name, path_of(scope)) for scope in scopes_in(tour, "addresses_reused"))
    assert found == {("aten::addmm", "a"): 4, ("aten::mm", "b"): 4}


def test_calls_are_counted_by_their_first_launch(tour):
    launches = launches_in(tour, "own_kernels", "Gate")
    assert [launch.scopes_entered for launch in launches] == [3, 0, 1, 0]
    nodes = scopes_in(tour, "own_kernels", "GateBackward")
    assert [(phase_of(node), node.forward.name, path_of(node)) for node in nodes] == [
        ("backward", "Gate", "")
    ] * 2


def test_inputs_keep_the_numbers_that_say_how_much_work_an_operator_is(tour):
    (convolution,) = scopes_in(tour, "inputs", "aten::convolution_backward")
    assert inputs_of(convolution)[4:] == [[2, 2], [1, 0], [1, 1], False, [0, 0], 1, [0, 1, 0]]
    many = next(inputs_of(s) for s in scopes_in(tour, "inputs", "aten::sum") if len(inputs_of(s)[0][1]) == 7)
    assert many[:3] == [("bfloat16", [4, 1, 3, 1, 1, 1, 2], [1, 12, 4, 4, 4, 4, 12]), [0], True]
    assert inputs_of(scopes_in(tour, "inputs", "aten::cat")[0])[0]["numel"] == 16
    assert inputs_of(scopes_in(tour, "inputs", "aten::add")[-1])[2] == {"type": "other"}


def test_a_tensor_without_plain_sizes_is_given_none(tour):
    outermost = [chain(scope, "operator")[0] for scope in scopes_in(tour, "unusual_tensors", "aten::sin")]
    shapes = [inputs_of(scope)[0] for scope in outermost]
    assert shapes.count({"type": "tensor"}) >= 5
    assert all(shape == {"type": "tensor"} or shape[1] in ([3], [4, 3]) for shape in shapes)


def test_scopes_may_end_in_any_order_on_any_thread_or_by_an_exception(tour):
    (sine,) = scopes_in(tour, "scopes_out_of_order")
    assert names(sine) == ["scopes_out_of_order", "second", "aten::sin"]
    assert names(scopes_in(tour, "failing")[-1]) == ["failing", "aten::sin"]


def test_threads_keep_their_own_scopes(tour):
    for index in range(4):
        products = scopes_in(tour, f"thread {index}", "aten::mm", "backward")
        assert Counter(map(path_of, products)) == dict.fromkeys(LINEARS, 20)
        assert {names(chain(s, "backward_node")[0].forward, "user")[-1] for s in products} == {
            f"thread {index}"
        }


def test_compiled_regions_are_counted(tour):
    entered = [
        scope
        for launch in launches_in(tour, "compiled")
        for scope in chain(launch.scope)[::-1][: launch.scopes_entered]
        if kind_of(scope) == "compiled_region"
    ]
    # The model runs twice, and each layer follows a graph break.
    assert len(entered) >= 4
    assert all(scope.name.partition("/")[0].isdigit() for scope in entered)


@pytest.mark.plain_build
def test_programs_compute_and_compile_the_same_without_the_agent(tour):
    alone = fake.run_python([PROGRAMS / "torch_tour.py"], python=PYTHON)
    assert alone.stdout == tour.result.stdout


def test_without_an_optimizer_samples_thin_out_and_hold_whole_steps(record_python):
    has_scope = [bool(launch.scope) for launch in record_python("torch_inference.py", python=PYTHON).launches]
    sampled = [step for step in range(200) if all(has_scope[40 * step : 40 * step + 40])]
    assert len(has_scope) == 8000 and sampled[0] == 0 and sampled[-1] > 100
    assert sum(has_scope) < 20 * 40


@pytest.mark.plain_build
def test_whole_steps_are_sampled_between_the_optimizers_marks(steps):
    ends = [mark.start_ns + mark.duration_ns for mark in steps.step_marks]
    assert (len(ends), len({mark.key for mark in steps.step_marks})) == (40, 1)
    by_step = [[] for _ in range(41)]
    for launch in steps.launches:
        by_step[sum(end <= launch.time_ns for end in ends)].append(launch.scope)
    sampled = [0, 2, 6, 14, 30]
    assert [step for step in range(40) if any(by_step[step])] == sampled
    assert all(names(scope)[0] == "epoch" for step in sampled for scope in by_step[step])
    changes = [(change.on, change.time_ns) for change in steps.process.operator_changes]
    assert changes[1:10] == [(False, ends[0])] + [
        change for step in sampled[1:] for change in [(True, ends[step - 1]), (False, ends[step])]
    ]


@pytest.mark.plain_build
def test_a_replayed_kernel_has_the_scopes_of_its_capture(steps):
    nodes = [run.node for run in steps.runs if run.node]
    assert [(node.scope.name, path_of(node.scope)) for node in nodes] == [
        ("aten::addmm", "0"),
        ("aten::addmm", "1"),
    ]
    assert [node.scopes_entered for node in nodes] == [4, 3]


@pytest.mark.plain_build
def test_operators_are_followed_until_the_exit(steps):
    assert list(map(path_of, scopes_in(steps, "left open"))) == ["0", "1"]


@pytest.fixture(scope="module")
def generated(record_python, tmp_path_factory):
    cache = tmp_path_factory.mktemp("inductor")
    # The stand-in for a Triton kernel has no facts, and the agent says so.
    return record_python("torch_generated.py", python=PYTHON, warnings=ANY, TORCHINDUCTOR_CACHE_DIR=cache)


@pytest.mark.parametrize("case", ["cold", "warm", "broken", "function"])
def test_a_library_call_from_generated_code_has_the_models_module_and_line(generated, case):
    lines = ["hidden = self.up(x)", "return self.down(hidden)"]
    forward = launches_in(generated, case, "aten::mm", "forward")
    backward = launches_in(generated, case, "aten::mm", "backward")
    assert [path_of(launch.scope) for launch in forward] == LINEARS
    assert {launch.scope.module.root_class for launch in forward + backward} == {"Model"}
    # A backward graph has only the lines, which equal layers share, unless each layer is a graph of its own.
    expected = LINEARS if case == "broken" else ["layers.*.up", "layers.*.down"] * 2
    assert [path_of(launch.scope) for launch in backward[::2]] == expected[::-1]
    for launch, line in zip(forward + backward[::-2], lines * 4, strict=True):
        fusion = launch.scope.parent.fusion
        assert (fusion.operators, fusion.backward) == (["aten::mm"], phase_of(launch.scope) == "backward")
        assert [stack.locations[-1].source for stack in fusion.stacks] == [line]
        assert launch.site.python_stack.locations[-2].source == line


@pytest.fixture(scope="module")
def pieces(record_python, tmp_path_factory):
    cache = tmp_path_factory.mktemp("inductor")
    return record_python("torch_pieces.py", python=PYTHON, TORCHINDUCTOR_CACHE_DIR=cache)


def test_equal_layers_that_share_a_compiled_piece_each_have_their_own_modules(pieces):
    # rotate is one module that all layers hold, and act has no weight.
    parts = ["attention.qkv", "attention.rotate", "mlp.up", "mlp.act", "mlp.down"]
    paths = [path_of(scope) for scope in scopes_in(pieces, "pieces", "aten::mm")]
    assert paths == [f"layers.{layer}.{part}" for layer in range(3) for part in parts]


def test_each_statement_under_inductors_tuning_block_has_its_own_line(pieces):
    attention = "return torch.ops.example.attend(self.rotate(self.qkv(x)), self.path)"
    lines = [
        attention,
        "return x @ self.table",
        "hidden = self.up(x)",
        "return x @ x",
        "return self.down(hidden)",
    ]
    stacks = [launch.site.python_stack.locations for launch in launches_in(pieces, "pieces", "aten::mm")]
    assert [stack[-2].source for stack in stacks] == lines * 3
    assert pieces.process.header.has_standalone_origins


def test_an_operator_between_pieces_has_the_module_whose_path_it_is_given(pieces):
    paths = [path_of(scope) for scope in scopes_in(pieces, "pieces", "aten::sin")]
    assert paths == [f"layers.{layer}.attention" for layer in range(3)]
