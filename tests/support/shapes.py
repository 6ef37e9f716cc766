"""The programs of tests/workloads/shapes: how they are recorded, and how reports are checked."""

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
