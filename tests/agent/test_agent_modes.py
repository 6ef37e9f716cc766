"""Which mode a job gets: from a value that cannot be read, and from a site's default."""

import re

import pytest

from support import ROOT, fake

SCRIPT = "init; push r; launch k; pop; sync"
MINUTE = 60 * 10**9


def mode_of(trace):
    header = trace.process.header
    return round(header.budget, 9), header.every_ns / MINUTE


@pytest.mark.parametrize(("value", "minutes"), [("1hr", 60), ("1h30m", 90), ("00:10:00", 10), ("5 Mins", 5)])
def test_intervals_are_read_as_typed(record, value, minutes):
    assert mode_of(record(SCRIPT, TPAGENT_EVERY=value, TPAGENT_HANG_AFTER=value)) == (0, minutes)


@pytest.mark.parametrize(
    ("variables", "mode", "said"),
    [
        *(({"TPAGENT_EVERY": value}, (0, 10), "every 10m") for value in ("hourly", "10:00", "0", "1h30")),
        ({"TPAGENT_EVERY": "90d"}, (0, 30 * 24 * 60), "every 30d"),
        *(({"TPAGENT_BUDGET": value}, (0.005, 0), "is 0.5%") for value in ("0,5%", "0.5", "2", "0", "low")),
        ({"TPAGENT_DEFAULT_EVERY": "often"}, (0, 10), "every 10m"),
    ],
)
def test_a_mode_that_cannot_be_read_stays_cheap(record, variables, mode, said):
    trace = record(SCRIPT, warnings=1, **variables)
    assert mode_of(trace) == mode and trace.warnings[0].endswith(said)


@pytest.mark.parametrize(
    ("value", "state", "runs"), [("pause", "paused", 1), ("dorment", "dormant", 0), ("later", "dormant", 0)]
)
def test_a_start_that_cannot_be_read_waits(record, value, state, runs):
    script = "launch early; sync; profiler start; launch late; sync"
    trace = record(script, warnings=1, TPAGENT_START=value)
    assert trace.warnings[0].endswith(f"starts {state}")
    assert [run.geometry.name for run in trace.runs] == ["late"] * runs


@pytest.mark.parametrize(
    ("value", "collectors"),
    [("natve", []), ("-arg", []), ("all,no-args", []), ("all -args", []), ("nvtx,pyhton", ["nvtx"])],
)
def test_an_unknown_collector_leaves_only_those_that_are_named(record, value, collectors):
    trace = record(SCRIPT, warnings=1, TPAGENT_COLLECT=value, TRITONPARSE_SAVE_TENSOR_BLOBS=1)
    assert (list(trace.process.header.collectors), len(trace.runs)) == (collectors, 1)


@pytest.mark.parametrize(("value", "warnings"), [("0", 0), ("False", 0), ("disabled", 0), ("of", 1)])
def test_other_words_for_off_record_nothing(record, value, warnings):
    assert not record(SCRIPT, warnings=warnings, TPAGENT_COLLECT=value).folder.exists()


def test_a_cap_below_the_least_is_the_least(record):
    script = "repeat 40; launch k count=5000; sync; end"
    sizes = [
        sum(path.stat().st_size for path in record(script, warnings=None, **cap).folder.glob("*.tpt"))
        for cap in ({}, {"TPAGENT_MAX_DISK": "10K"})
    ]
    assert sizes[0] > 64 << 10 >= sizes[1]


def from_prolog(name, value):
    return {name: value, "TPAGENT_SLURM_SET": f"<TPAGENT_DIR=t><{name}={value}>"}


@pytest.mark.parametrize(
    ("site", "own", "mode"),
    [
        (site, own, mode)
        for sites, own, mode in [
            ("every", {}, (0, 10)),
            ("every", {"TPAGENT_BUDGET": "2%"}, (0.02, 0)),
            ("every", {"TPAGENT_EVERY": "1m"}, (0, 1)),
            ("every", {"TPAGENT_START": "now"}, (0, 10)),
            ("budget", {}, (0.005, 0)),
            ("budget", {"TPAGENT_BUDGET": "2%"}, (0.02, 0)),
            ("budget", {"TPAGENT_EVERY": "1m"}, (0, 1)),
        ]
        for name, value in [("EVERY", "10m") if sites == "every" else ("BUDGET", "0.5%")]
        for site in ({f"TPAGENT_DEFAULT_{name}": value}, from_prolog(f"TPAGENT_{name}", value))
    ],
)
def test_a_users_mode_wins_over_the_sites(record, site, own, mode):
    assert mode_of(record(SCRIPT, **site | own)) == mode


@pytest.mark.parametrize("site", [{"TPAGENT_DEFAULT_EVERY": "10m"}, from_prolog("TPAGENT_EVERY", "10m")])
def test_a_user_who_says_when_to_record_gets_no_windows_from_the_site(record, site):
    script = "launch early; sync; profiler start; launch late; sync"
    trace = record(script, warnings=1, TPAGENT_START="paused", **site)
    assert (mode_of(trace), [run.geometry.name for run in trace.runs]) == ((0, 0), ["late"])


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("TPAGENT_EVRY", "TPAGENT_EVERY"),
        ("TPAGENT_LABEL", "TPAGENT_LABELS"),
        ("tpagent_budget", "TPAGENT_BUDGET"),
        ("TPAGENT_MAXDISK", "TPAGENT_MAX_DISK"),
        ("TPAGENT_SLURM_EVRY", "TPAGENT_SLURM_EVERY"),
    ],
)
def test_an_unknown_variable_is_named_with_the_nearest(tmp_path, name, nearest):
    (warning,) = fake.run(SCRIPT, tmp_path, {name: "1"}).stderr.splitlines()
    assert warning.startswith(f"tpagent: {name} is not a variable") and warning.endswith(f" {nearest}")


def test_the_projects_own_variables_get_no_warning(record):
    def names_in(*patterns):
        paths = [path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()]
        texts = [path.read_text(errors="replace") for path in paths]
        return {name for text in texts for name in re.findall(r"(?<!-D)\bTPAGENT_[A-Z][A-Z_]*[A-Z]\b", text)}

    of_cmake = names_in("CMakeLists.txt", "*/CMakeLists.txt", "*/*.cmake") - {"TPAGENT_CUDA_ROOT"}
    names = names_in("agent/**/*", "converters/**/*", "deploy/**/*", "tests/run", "tests/*.sh", "docs/*.md")
    names -= of_cmake
    assert {"TPAGENT_POD", "TPAGENT_TEST_VENV", "TPAGENT_DIST_DIR", "TPAGENT_SLURM_CONF"} < names
    names |= {"TPAGENT_METRICS_SERVICE_HOST", "TPAGENT_METRICS_PORT_9100_TCP_ADDR"}
    assert len(record(SCRIPT, **dict.fromkeys(names - {"TPAGENT_DIR"}, "")).runs) == 1
