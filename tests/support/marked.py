"""Checks of the marks that Python makes, for the fake libraries and for a GPU."""

from support import ROOT

WORKLOAD = ROOT / "tests" / "workloads" / "marked.py"
TURNS = 12
FUNCTION, BLOCK = 0, 1


def kinds_and_sizes(recording, columns):
    return [
        (mark.name.text if mark.name else None, *(getattr(mark, column) for column in columns.split()))
        for mark in recording.step_marks
    ]


def calls_of(recording, marker):
    return [mark for mark in recording.step_marks if (mark.kind, mark.key) == ("STEP_MARK_KIND_CALL", marker)]


def check_compiled_steps(recording, output, output_without_agent):
    """For WORKLOAD under TPAGENT_STEP=__main__:train_step."""
    assert output == output_without_agent
    # One for each compiled function, and a second for the one with a break.
    assert output["graphs"] == 5
    # What torch.compile has inlined makes no call.
    assert len(calls_of(recording, FUNCTION)) == 2 * TURNS
    blocks = [(mark.name.text, mark.samples, mark.tokens) for mark in calls_of(recording, BLOCK)]
    assert blocks == [("train", 4, 100 + turn) for turn in range(TURNS)]
