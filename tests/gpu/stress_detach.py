"""Detaches CUPTI again and again under every kind of program, on a GPU.

Exits 1 on a fault, a hang, a wrong result, or a detach rule that did not act as it should.
Each case also runs without the agent.
"""

import argparse
import collections
import itertools
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.gpu import Lab, ProgramError, missing_gpu, python, scenario

# A process detaches at the full rate for about this long.
SECONDS = 16
SHORT_SECONDS = 5
CONTROL_SECONDS = 2


@dataclass(frozen=True)
class Case:
    language: str
    name: str
    # Why it must stay attached, if it must.
    obstacle: str = ""
    # A program that keeps capturing never leaves its start-up.
    start: str = "now"
    ranks: int = 1
    # Whether its obstacle takes long to appear.
    is_slow: bool = False
    # Without marks, a window lasts until every graph has been replayed several times.
    marks_steps: bool = False

    def __str__(self):
        return f"{self.language} {self.name}"

    def command(self, seconds):
        return (
            scenario("cycles", self.name, seconds)
            if self.language == "C"
            else python("cycles.py", self.name, seconds)
        )


CASES = [
    Case("Python", "compiled"),
    Case("Python", "ddp", ranks=2),
    Case("Python", "jax"),
    Case("Python", "training"),
    Case("Python", "replay"),
    Case("Python", "replay-polled"),
    Case("Python", "global-capture", start="dormant"),
    Case("Python", "profiler", "another profiler", is_slow=True),
    Case("Python", "replay-and-eager", "several threads"),
    Case("Python", "two-replayers", "several threads"),
    Case("Python", "eager", "several threads"),
    Case("Python", "capture", "several threads", "dormant"),
    *(Case("C", roles) for roles in ("r", "rp", "e")),
    Case("C", "m", marks_steps=True),
    *(Case("C", roles, start="dormant") for roles in "cgx"),
    *(Case("C", roles, "several threads") for roles in ("reee", "rr", "eeee")),
    Case("C", "ce", "several threads", "dormant"),
]


class Stress:
    def __init__(self, lab, options):
        self.lab, self.options = lab, options
        self.numbers = itertools.count()
        self.cycles, self.reasons, self.faults = collections.Counter(), {}, []
        self.deadline = time.monotonic() + options.seconds

    def start(self, case, seconds, has_agent):
        number = next(self.numbers)
        settings = {"TPAGENT_EVERY": "10ms", "TPAGENT_START": case.start, "TPAGENT_JOB": number}
        if case.marks_steps:
            settings |= {"TPAGENT_STEP": "step"}
        if case.ranks > 1:
            settings |= {"WORLD_SIZE": case.ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 20000 + number}
        start = self.lab.start if has_agent else self.lab.start_bare
        name = f"{case.name}-{'agent' if has_agent else 'control'}-{number}"
        return [
            start(f"{name}.{rank}", case.command(seconds), RANK=rank, **settings)
            for rank in range(case.ranks)
        ]

    def check(self, case, program, has_agent):
        program.finish(timeout=SECONDS + 100)
        if case.language == "Python" and json.loads(program.output.splitlines()[-1])["wrong"]:
            raise program.failure("gave a wrong result")
        if not has_agent:
            return
        totals = program.recording.last_totals()
        self.cycles[case] += totals.detaches
        self.reasons[case] = totals.attached_because
        if case.obstacle not in totals.attached_because:
            raise program.failure(f"detached {totals.detaches} times, then '{totals.attached_because}'")

    def run(self, case, has_agent=True):
        is_short = case.obstacle and not case.is_slow
        seconds = CONTROL_SECONDS if not has_agent else SHORT_SECONDS if is_short else SECONDS
        for program in self.start(case, seconds, has_agent):
            try:
                self.check(case, program, has_agent)
            except ProgramError as fault:
                self.faults.append(fault)

    def repeat(self, case):
        if self.cycles.total() < self.options.cycles and time.monotonic() < self.deadline:
            self.run(case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=300, help="no process starts later than this")
    parser.add_argument("--at-once", type=int, default=12)
    parser.add_argument("--only", nargs="+", metavar="CASE", choices=[case.name for case in CASES])
    options = parser.parse_args()
    if missing_gpu():
        parser.error(missing_gpu())
    cases = [case for case in CASES if not options.only or case.name in options.only]
    detaching = [case for case in cases if not case.obstacle]
    # Those in C start in a second, so they run more often.
    rounds = [*detaching, *[case for case in detaching if case.language == "C"] * 4]
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        stress = Stress(lab, options)
        with ThreadPoolExecutor(options.at_once) as pool:
            jobs = [pool.submit(stress.run, case, has_agent) for has_agent in (True, False) for case in cases]
            jobs += [pool.submit(stress.repeat, case) for case in rounds * (options.cycles // 100)]
        for job in jobs:
            job.result()
    stress.faults += [f"{case} never detached" for case in detaching if not stress.cycles[case]]
    for case in cases:
        print(f"{case!s:26}{stress.cycles[case]:6} cycles  {stress.reasons.get(case, '')}")
    print(*stress.faults, f"{stress.cycles.total()} cycles, {len(stress.faults)} faults", sep="\n")
    return bool(stress.faults) or stress.cycles.total() < options.cycles


if __name__ == "__main__":
    sys.exit(main())
