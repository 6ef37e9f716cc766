"""A summary that a later release wrote, with more in its tables than this one knows, or a damaged one."""

import itertools

import pytest

from support import ROOT
from support.analysis import report, summarize
from support.command import tpagent
from support.summaries import rewritten
from support.training import train

# As converters/profile/ numbers them.
KERNELS, LEDGER = 0, 8
ENTRY, KERNEL, STACK, STAGE, CAUSE = 1, 2, 6, 7, 16
COPY_ENTRY, IDLE_ENTRY = 3, 4
UNKNOWN = 99
RELEASED = ROOT / "tests/compatibility/07db630/summaries/train.tps"


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format")
    return summarize(folder / "llama.tps", ROOT / "tests/data/llama/slow-input")


def table_of(process, breakdown):
    return next(table for table in process.tables if table.breakdown == breakdown)


def column_of(table, tag):
    return next(column for column in table.dimensions if column.tag == tag)


def values_of(column):
    return list(itertools.accumulate(column.values))


def replace(column, values):
    column.values[:] = [after - before for before, after in itertools.pairwise([0, *values])]


def changed_report(summary, tmp_path, change, *options):
    return report(rewritten(summary, tmp_path / "later.tps", change), *options)


def test_unknown_tables_dimensions_and_measures_change_no_figure(summary, tmp_path):
    def add(process):
        for table in process.tables:
            table.dimensions.add(tag=UNKNOWN, values=[1] * table.rows)
            table.measures.add(tag=UNKNOWN, reals=[0.5] * table.rows)
        process.tables.add().CopyFrom(table_of(process, KERNELS))
        process.tables[-1].breakdown = UNKNOWN

    assert changed_report(summary, tmp_path, add, "--by", "op") == report(summary, "--by", "op")


def test_rows_that_differ_only_in_an_unknown_dimension_are_added_up(summary, tmp_path):
    def retag(process):
        column_of(table_of(process, KERNELS), STACK).tag = UNKNOWN

    later, known = changed_report(summary, tmp_path, retag, "--by", "stack"), report(summary, "--by", "stack")
    assert later["kernels"] == known["kernels"]
    assert len(later["rows"]) == 1 < len(known["rows"])


def test_an_unknown_entry_is_left_out_and_the_others_stay(summary, tmp_path):
    def move_copies(process):
        entries = column_of(table_of(process, LEDGER), ENTRY)
        replace(entries, [UNKNOWN if entry == COPY_ENTRY else entry for entry in values_of(entries)])

    known = report(summary)["steps"]
    assert known["copy_ns"] > 0
    known |= {"copy_ns": 0, "kinds": [kind | {"copy_ns": 0} for kind in known["kinds"]]}
    assert changed_report(summary, tmp_path, move_copies)["steps"] == known


@pytest.mark.parametrize("entry", [COPY_ENTRY, IDLE_ENTRY])
def test_an_unknown_cause_counts_in_its_entry(summary, tmp_path, entry):
    def hide_causes(process):
        ledger = table_of(process, LEDGER)
        causes, entries = column_of(ledger, CAUSE), values_of(column_of(ledger, ENTRY))
        pairs = zip(values_of(causes), entries, strict=True)
        replace(causes, [UNKNOWN if own == entry else cause for cause, own in pairs])

    later, known = changed_report(summary, tmp_path, hide_causes)["steps"], report(summary)["steps"]
    assert (later["copy_ns"], later["idle_ns"]) == (known["copy_ns"], known["idle_ns"])
    if entry == IDLE_ENTRY:
        assert later["idle_by_cause"]["unknown"] == pytest.approx(known["idle_ns"])


def test_runs_of_an_unknown_stage_do_not_pass_for_steady_ones(summary, tmp_path):
    def rename_warm_up(process):
        stages = column_of(table_of(process, KERNELS), STAGE)
        replace(stages, [UNKNOWN if stage else 0 for stage in values_of(stages)])

    steady = report(summary, "--steady")["kernels"]
    assert changed_report(summary, tmp_path, rename_warm_up, "--steady")["kernels"] == steady


def test_a_version_1_ledger_may_have_a_fifth_entry(tmp_path):
    def add_entry(process):
        for ledger in process.steps.ledgers:
            for entries in (ledger.ns, *(step.ns for step in ledger.slowest)):
                entries.append(1000)

    assert changed_report(RELEASED, tmp_path, add_entry, "--by", "step") == report(RELEASED, "--by", "step")


@pytest.mark.parametrize(
    "damage",
    [
        lambda table: table.dimensions[0].values.pop(),
        lambda table: table.measures.add(tag=1, reals=[float("nan")] * table.rows),
        lambda table: table.measures.add(tag=1, values=[-(10**15)] * table.rows),
        lambda table: replace(table.dimensions[0], [10**6] * table.rows),
        lambda table: table.ClearField("durations"),
    ],
    ids=["short column", "no number", "negative time", "no such name", "no runs"],
)
def test_a_malformed_table_is_refused(tmp_path, damage):
    sound = summarize(tmp_path / "sound.tps", train(tmp_path / "trace"))
    broken = rewritten(sound, tmp_path / "broken.tps", lambda process: damage(table_of(process, KERNELS)))
    assert "damaged summary" in tpagent("report", broken, status=1).stderr


def leb128(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + leb128(number >> 7)


MOST_RUNS = 2**52 - 1


# Each row has a count, a total, a minimum, a spread and its buckets.
@pytest.mark.parametrize(
    "rows",
    [
        [[3, 90, 10, 20, 0, 20, 3]],
        [[1, 10, 10, 20], [2, 20, 10, 0]],
        [[MOST_RUNS, 2**63 - 1, 1, 0, MOST_RUNS]] * 2,
        [[MOST_RUNS, 1, 1, 0, MOST_RUNS]] * 4097,
    ],
    ids=["no run at the minimum", "one run of two lengths", "too many runs", "a count that wraps around"],
)
def test_durations_that_cannot_add_up_are_refused(summary, tmp_path, rows):
    def damage(process):
        table = table_of(process, KERNELS)
        table.Clear()
        table.rows = len(rows)
        table.dimensions.add(tag=KERNEL, values=[1] + [0] * (len(rows) - 1))
        table.durations = b"".join(leb128(number) for row in rows for number in row)

    broken = rewritten(summary, tmp_path / "broken.tps", damage)
    assert "damaged summary" in tpagent("report", broken, status=1).stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda ledgers: ledgers.add().CopyFrom(ledgers[0]),
        lambda ledgers: [ledgers.add(device=device, ns=[0] * 4) for device in range(1, 100)],
        lambda ledgers: setattr(ledgers[0], "durations", ledgers[0].durations + b"\0"),
    ],
    ids=["one GPU twice", "too many GPUs", "bytes after the durations"],
)
def test_a_malformed_version_1_ledger_is_refused(tmp_path, damage):
    broken = rewritten(RELEASED, tmp_path / "broken.tps", lambda process: damage(process.steps.ledgers))
    assert "damaged summary" in tpagent("report", broken, status=1).stderr
