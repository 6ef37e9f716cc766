"""The programs of tests/workloads/shapes: how they are recorded, and how reports are checked."""

import json
import statistics

from support.analysis import report
from support.gpu import WORKLOADS

PROGRAMS = WORKLOADS / "shapes"
# Each name's program, arguments and variables.
SHAPES = {
    "layers": ("layers.py", [], {}),
    "layers-sync": ("layers.py", ["--sync"], {}),
    "graph-layers": ("graphs.py", [], {}),
    "graph-pieces": ("graphs.py", ["--pieces"], {}),
    "two-optimizers-for": ("two_optimizers.py", ["for"], {}),
    "two-optimizers-if": ("two_optimizers.py", ["if"], {}),
    "accumulation-for": ("accumulation.py", ["for"], {}),
    "accumulation-if": ("accumulation.py", ["if"], {}),
    "rollout": ("rollout.py", [], {}),
    "rollout-once": ("rollout.py", ["--once"], {}),
    "epochs": ("epochs.py", [], {}),
    "recompiles": ("recompiles.py", [], {}),
    "pool": ("pool.py", [], {}),
    "server": ("server.py", [], {}),
    "prefetch": ("prefetch.py", [], {}),
    "five-steps": ("five_steps.py", [], {}),
    "five-steps-inference": ("five_steps.py", ["--inference"], {}),
    "graph-pieces-every": ("graphs.py", ["--pieces", "--steps", "600"], {"TPAGENT_EVERY": "2s"}),
    "two-optimizers-every": ("two_optimizers.py", ["for", "--steps", "300"], {"TPAGENT_EVERY": "2s"}),
}
TRUTH = "truth.json"
BESIDE = {"evaluate", "rollout"}
# Between windows a graph's replay has no stack, and so its loop has no name.
UNNAMED = {"graph-pieces-every": "predict"}
# The first rollout precedes the first update, so it is warm-up.
WARM_UP_BESIDE = {"rollout": 24}
# Prompts have three sizes, so the median depends on which steps were sampled for operators.
OF_SEVERAL_SIZES = {"prefill"}
# A loop's first and last turns have no turn before or after them to show where they end.
EDGE_STEPS = 2
MOST_WARM_UP_STEPS = 4
# Of a median, and of sums. The program's own figures include the steps that are sampled for operators.
MEDIAN_TOLERANCE, SUM_TOLERANCE = 0.1, 0.2


def take_turn(program):
    """Runs a program that is ready. Its truth goes into its trace's folder."""
    program.trace.mkdir()
    program.ask(program.trace / TRUTH)


def record(lab, names, python, folder=PROGRAMS, **variables):
    """The programs import side by side, and then use the GPU in turn."""
    programs = []
    for name in names:
        script, arguments, settings = SHAPES[name]
        programs.append(lab.start(name, [*python, folder / script, *arguments], **settings, **variables))
    for program in programs:
        program.read_line()
    for program in programs:
        take_turn(program)
    return [program.finish() for program in programs]


def is_near(found, true, tolerance):
    return found is not None and abs(found - true) <= tolerance * true


def steady_means(true, beside):
    """The program's mean step after each length of warm-up. A loop beside the main one may have none."""
    if "each_ns" not in true:
        return [true["mean_ns"]]
    return [statistics.mean(true["each_ns"][first:]) for first in range(not beside, MOST_WARM_UP_STEPS + 1)]


def mismatches(trace):
    """How the report differs from the program's own account, in sentences."""
    truth, steps = json.loads((trace / TRUTH).read_text()), report(trace)["steps"]
    kinds = {kind["name"]: kind for kind in steps["kinds"]} if steps else {}
    if (name := UNNAMED.get(trace.stem)) and "step" in kinds:
        kinds[name] = kinds.pop("step")
    if kinds.keys() != truth["kinds"].keys():
        return [f"the kinds are {list(kinds)}, not {list(truth['kinds'])}"]
    wrong = []
    for name, true in truth["kinds"].items():
        kind = kinds[name]
        warm_up = WARM_UP_BESIDE.get(name, 0) if name in BESIDE else steps["warm_up"]
        if not true["count"] - warm_up - EDGE_STEPS <= kind["steady"] <= true["count"]:
            wrong.append(f"{name} has {kind['steady']} steady steps, of {true['count']}")
        medians = true["each_ns"][1:] if name in OF_SEVERAL_SIZES else [true["p50_ns"]]
        if not any(is_near(kind["p50_ns"], median, MEDIAN_TOLERANCE) for median in medians):
            wrong.append(f"{name} has a median of {kind['p50_ns']} ns, not {true['p50_ns']}")
        means = steady_means(true, name in BESIDE)
        if not any(is_near(kind["mean_ns"], mean, SUM_TOLERANCE) for mean in means):
            wrong.append(f"{name} has a mean of {kind['mean_ns']} ns, not {means[-1]:.0f}")
        if kind["beside"] != (name in BESIDE):
            wrong.append(f"{name} is {'beside' if kind['beside'] else 'in'} the main loop")
    main = [true for name, true in truth["kinds"].items() if name not in BESIDE]
    count, true_count = steps["warm_up"] + steps["steady"], sum(true["count"] for true in main)
    if abs(count - true_count) > EDGE_STEPS or steps["warm_up"] > MOST_WARM_UP_STEPS:
        wrong.append(f"the main loop has {steps['warm_up']} + {steps['steady']} steps, not {true_count}")
    median = max(main, key=lambda true: true["count"])["p50_ns"]
    if not is_near(steps["p50_ns"], median, MEDIAN_TOLERANCE):
        wrong.append(f"the median step takes {steps['p50_ns']} ns, not {median}")
    if not is_near(steps["no_work_ns"], truth["no_work_ns"], SUM_TOLERANCE):
        wrong.append(f"{steps['no_work_ns']} ns are without work, not {truth['no_work_ns']}")
    return wrong
