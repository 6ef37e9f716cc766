"""Scores the slow steps in a report against the truth that a program of tests/workloads/stalls wrote."""

import argparse
import json
import re
import sys
from pathlib import Path

if __name__ == "__main__":
    # In place of this folder, whose modules would hide others of the same name.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
from support.recording import Recording

CAUSES = {
    "sleep": "host_code",
    "python": "host_code",
    "garbage": "garbage_collection",
    "gil": "gil",
    "gpu": "wait",
}
ALLOWANCE_NS = 20_000_000
PLANTED, LEAST_EXPLAINED = 20, 19


def overlaps(step: dict, span: dict, allowance_ns: int = 0) -> bool:
    start_ns = int(step["start_wall_ns"])
    end_ns = start_ns + step["duration_ns"]
    return start_ns - allowance_ns < span["end_ns"] and span["start_ns"] < end_ns + allowance_ns


def explains(step: dict, stall: dict) -> bool:
    lines = re.findall(rf"\b{stall['function']} \({re.escape(stall['file'])}:(\d+)\)", step["text"])
    return step["cause"] == CAUSES[stall["kind"]] and any(int(line) in stall["lines"] for line in lines)


class Score:
    def __init__(self, report: dict, truth: dict) -> None:
        self.report, self.truth = report, truth
        self.steps = [
            step | {"part": group["part"], "cause": group["cause"]}
            for group in report.get("slow_steps", [])
            for step in group["steps"]
        ]
        stalls = truth["stalls"]
        self.missed = [s for s in stalls if not any(explains(step, s) for step in self.steps_at(s))]
        self.explained = len(stalls) - len(self.missed)
        self.false_alarms, self.others = [], []
        for step in self.steps:
            if step["part"] == "stall" and not any(overlaps(step, s, ALLOWANCE_NS) for s in stalls):
                is_large = any(overlaps(step, batch) for batch in truth["large_batches"])
                (self.false_alarms if is_large and step["cause"] != "loading" else self.others).append(step)

    def steps_at(self, stall: dict) -> list[dict]:
        return [step for step in self.steps if overlaps(step, stall, ALLOWANCE_NS)]

    def passes(self) -> bool:
        return self.explained >= LEAST_EXPLAINED and not self.false_alarms

    def summary(self) -> str:
        lengths = [(stall["end_ns"] - stall["start_ns"]) / 1e6 for stall in self.truth["stalls"]]
        return (
            f"{self.explained} of {len(lengths)} stalls of {min(lengths):.0f} to {max(lengths):.0f} ms "
            f"explained; false alarms: {len(self.false_alarms)} in {len(self.truth['large_batches'])} large "
            f"batches; other stalls: {len(self.others)}"
        )

    def _span(self, start_ns: int, length_ns: int) -> str:
        """Times count from the first planted stall."""
        return f"{length_ns / 1e6:.0f} ms at {(start_ns - self.truth['stalls'][0]['start_ns']) / 1e9:+.3f} s"

    def _step(self, step: dict) -> str:
        span = self._span(int(step["start_wall_ns"]), step["duration_ns"])
        return f"step {step['step']}, {span}, {step['part']}, {step['cause']}: {step['text']}"

    def __str__(self) -> str:
        lines = [self.summary()]
        for stall in self.missed:
            span = self._span(stall["start_ns"], stall["end_ns"] - stall["start_ns"])
            place = f"{stall['function']} ({stall['file']}:{','.join(map(str, stall['lines']))})"
            lines.append(f"missed: {span}, {CAUSES[stall['kind']]} in {place}")
            lines += [f"  {self._step(step)}" for step in self.steps_at(stall)] or ["  no slow step there"]
        lines += [f"false alarm: {self._step(step)}" for step in self.false_alarms]
        lines += [f"other stall: {self._step(step)}" for step in self.others]
        parts = {part["name"]: part["ns"] for part in self.report.get("whole_job", {}).get("parts", [])}
        for name in "evaluation", "checkpoint":
            if seconds := self.truth.get(f"{name}_seconds"):
                lines.append(f"{name}: {parts.get(name, 0) / 1e9:.2f} s reported, {seconds:.2f} s measured")
        return "\n".join(lines)


def score(trace: Path, truth: Path) -> Score:
    return Score(Recording(trace).report(), json.loads(truth.read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("truth", type=Path)
    options = parser.parse_args()
    result = score(options.trace, options.truth)
    print(result)
    return not result.passes()


if __name__ == "__main__":
    sys.exit(main())
