"""Runs report, summarize and diff, and writes the synthetic programs that their tests share."""

import json
import random

from support.command import tpagent
from support.traces import WALL_NS, Trace, tensor

NIGHT_NS = 86_400 * 10**9
FRAMEWORK = ("/venv/lib/python3.12/site-packages/triton/runtime/jit.py", 700, "run", "kernel.run()")


def stack_at(line, source):
    return [("/app/train.py", 90, "main", "step(batch)"), ("/app/train.py", line, "step", source), FRAMEWORK]


def report(*arguments):
    return json.loads(tpagent("report", *arguments, "--json").stdout)


def summarize(output, *arguments):
    tpagent("summarize", *arguments, "-o", output)
    return output


def diff(base, new, status, *options):
    return json.loads(
        tpagent("diff", base, new, "--json", "--fail-above", "5%", *options, status=status).stdout
    )


def measured(*arguments, **options):
    """Runs a command under GNU time, whose own small size keeps this interpreter's out of the peak."""
    result = tpagent(*arguments, under=["/usr/bin/time", "-f", "%e %U %S %M"], timeout=None, **options)
    wall, user, system, peak_kb = map(float, result.stderr.split()[-4:])
    return {"wall_s": wall, "cpu_s": round(user + system, 2), "peak_mb": round(peak_kb * 1024 / 1e6)}


def causes(change):
    return {cause["what"]: (cause["before"], cause["after"]) for cause in change["causes"]}


def training_run(
    folder, *, night=0, steps=40, matmul_ns=60_000, matmuls=1, rows=512, block=64, iterations=3, noise=0,
    matmul=None, launch=None, exit_status=0, totals=None, **header,
):  # fmt: skip
    """Steps in which matmul is the top kernel, with a third of the time.

    With noise, each kernel's speed differs from process to process by 0.5% plus 80 ns, and some runs stall.
    """
    dice = random.Random(night)

    def speed(duration_ns):
        usual = duration_ns + noise * (dice.gauss(0, 0.005 * duration_ns) + dice.gauss(0, 80))
        return lambda: int(usual * dice.gauss(1, 0.02 * noise) * (4 if dice.random() < noise / 1000 else 1))

    with Trace(folder).process(wall_ns=WALL_NS + night * NIGHT_NS, **header) as process:
        facts = {"parameters": ["a", "iterations", "BLOCK"], "constants": {"BLOCK": block}} | (matmul or {})
        top = process.triton_kernel("matmul", **facts)
        others = [(process.kernel(f"large{i}"), speed(25_000), 1) for i in range(2)]
        others += [(process.kernel(f"small{i}"), speed(2000 + 500 * i), 5) for i in range(5)]
        top_speed = speed(matmul_ns)
        call = {"stack": stack_at(12, "matmul[grid](a)"), "args": [tensor([rows, 64]), iterations, block]}
        for _ in range(steps):
            for _ in range(matmuls):
                process.launch(top, top_speed(), **call | (launch or {}))
            for line, (kernel, duration, repeats) in enumerate(others):
                for _ in range(repeats):
                    process.launch(kernel, duration(), stack=stack_at(20 + line, f"x = op{line}(x)"))
        process.totals.update(totals or {})
        process.close(exit_status)
    return folder
