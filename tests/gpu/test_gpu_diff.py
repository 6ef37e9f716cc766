"""`tpagent diff --fail-above 5%` on real runs, with their real noise."""

import pytest

from support.gpu import python

pytestmark = pytest.mark.alone
UNCHANGED, SLOWED = 21, 5


def test_no_false_alarm_and_no_missed_slowdown(lab, note):
    def start(name, iterations):
        command = python("nightly.py", "--start-cuda-early", "--iterations", iterations)
        return lab.start(name, command, TPAGENT_LABELS="workload=nightly,work=200", TPAGENT_RUN=name)

    same = [start(f"same{n}", 8000) for n in range(UNCHANGED)]
    slow = [start(f"slow{n}", 8800) for n in range(SLOWED)]
    for program in same + slow:
        program.read_line()
    for program in same + slow:
        program.ask()
    for program in same + slow:
        program.process.stdin.close()
    means = [program.finish().recording.complete_report()["kernels"][0]["mean_ns"] for program in same + slow]

    def diff(base, new):
        return lab.tpagent("diff", base.trace, new.trace, "--fail-above", "5%", status=None)

    quiet = [diff(base, new) for base, new in zip(same, same[1:], strict=False)]
    caught = [diff(base, slow[n % SLOWED]) for n, base in enumerate(same[1:])]
    note(
        f"top kernel {min(means[:UNCHANGED]):.0f} to {max(means[:UNCHANGED]):.0f} ns, slowed "
        f"{min(means[UNCHANGED:]):.0f} to {max(means[UNCHANGED:]):.0f} ns; "
        f"{sum(d.status == 0 for d in quiet)} of 20 quiet, {sum(d.status == 3 for d in caught)} of 20 caught"
    )
    wrong = [d for d in quiet if d.status != 0] + [
        d for d in caught if d.status != 3 or "reciprocal" not in d.output
    ]
    assert not wrong, (wrong[0].output + wrong[0].errors)[:1500]
