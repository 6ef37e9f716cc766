"""Records the programs of tests/workloads/mistakes, each unchanged and with ordinary mistakes planted."""

import contextlib

from support.gpu import python

PROGRAMS = {
    "gpu-bound": ["vision.py"],
    "launch-bound": ["vision.py", "small"],
    "replaying": ["server.py"],
    "jax": ["jax_training.py"],
}
# Five runs make twenty ordered pairs.
UNCHANGED_RUNS = {"gpu-bound": 5, "launch-bound": 5, "replaying": 5, "jax": 1}
# The program of each mistake, and the function that the first lines of its diff must name.
MISTAKES = {
    "augmentation": ("gpu-bound", "jitter_colours"),
    "empty_cache": ("gpu-bound", "release_memory"),
    "busy_thread": ("launch-bound", "publish_metrics"),
    "host_sampling": ("replaying", "choose_on_host"),
    "recapture": ("replaying", "capture_decoder"),
    "retrace": ("jax", "scaled_loss"),
    "fetch": ("jax", "save_weights"),
}


def unchanged_runs(program):
    return [f"{program}-{number}" for number in range(UNCHANGED_RUNS[program])]


def record(lab, programs=PROGRAMS, gpu=None):
    """Returns the finished runs by name, each with the step_ms that it measured itself.

    gpu is a context in which nothing else uses the GPU.
    """
    commands = {name: PROGRAMS[program] for program in programs for name in unchanged_runs(program)}
    commands |= {name: [*PROGRAMS[of], name] for name, (of, _) in MISTAKES.items() if of in programs}
    runs = {
        name: lab.start(name, python(f"mistakes/{script}", *changes))
        for name, (script, *changes) in commands.items()
    }
    for run in runs.values():
        run.read_line(timeout=200)
    with gpu or contextlib.nullcontext():
        for run in runs.values():
            run.step_ms = float(run.ask())
        # Only now, since an exit disturbs whoever has the next turn.
        for run in runs.values():
            run.process.stdin.close()
        return {name: run.finish() for name, run in runs.items()}
