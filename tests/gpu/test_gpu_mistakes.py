"""`tpagent diff` on whole steps: it catches ordinary mistakes with their cause, and passes unchanged runs."""

import itertools
from importlib.util import find_spec

import pytest

from support import mistakes

pytestmark = pytest.mark.alone
FIRST_LINES = 12


class TestMistakes:
    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, class_lab):
        return mistakes.record(class_lab, [p for p in mistakes.PROGRAMS if p != "jax" or find_spec("jax")])

    @staticmethod
    def diff(lab, base, new):
        return lab.tpagent("diff", base.trace, new.trace, "--fail-above", "5%", status=None)

    @pytest.mark.parametrize("mistake", mistakes.MISTAKES)
    def test_a_mistake_is_caught_with_its_cause(self, class_lab, runs, mistake, note):
        if mistake not in runs:
            pytest.skip("needs JAX")
        program, cause = mistakes.MISTAKES[mistake]
        unchanged = sorted(
            (runs[name] for name in mistakes.unchanged_runs(program)), key=lambda run: run.step_ms
        )
        base = unchanged[len(unchanged) // 2]
        diff = self.diff(class_lab, base, runs[mistake])
        note(f"the median step went from {base.step_ms} to {runs[mistake].step_ms} ms")
        lines = [line for line in diff.output.splitlines() if line.strip()][:FIRST_LINES]
        assert diff.status == 3, diff.output
        assert any(cause in line for line in lines), diff.output

    @pytest.mark.parametrize("program", ["gpu-bound", "launch-bound", "replaying"])
    def test_twenty_diffs_of_unchanged_runs_raise_no_alarm(self, class_lab, runs, program, note):
        unchanged = [runs[name] for name in mistakes.unchanged_runs(program)]
        diffs = [self.diff(class_lab, base, new) for base, new in itertools.permutations(unchanged, 2)]
        note(f"median steps of {sorted(run.step_ms for run in unchanged)} ms")
        assert len(diffs) == 20
        assert [diff.output for diff in diffs if diff.status not in (0, 4)] == []
        inconclusive = [diff.output for diff in diffs if diff.status == 4]
        note(f"{len(inconclusive)} of 20 inconclusive")
        # A busy host slows a graph's launch more than the code that its speed is measured by.
        assert len(inconclusive) <= (6 if program == "replaying" else 2), inconclusive

    def test_the_reported_step_is_the_programs_own(self, runs):
        # The program's median holds the steps that were sampled for operators, which are slower.
        reported = {name: run.recording.report()["steps"]["p50_ns"] / 1e6 for name, run in runs.items()}
        assert reported == pytest.approx({name: run.step_ms for name, run in runs.items()}, rel=0.1)
