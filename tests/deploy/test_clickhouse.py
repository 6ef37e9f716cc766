"""The schema, loader and queries, against ClickHouse's own engine in chdb.

chdb has no HTTP interface, so a small one on loopback hands it each request's statement, data and settings.
"""

import hashlib
import json
import lzma
import os
import pty
import shutil
import socket
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from deployment import launches, processes, record, report, run

from support import ROOT, SAMPLE, TPAGENT
from support.jobs import write_job
from support.live_jobs import SECOND, Job, train_with_ranks
from support.machine import MS, US, Machine, at
from support.serving import serve, train_and_evaluate
from support.stepping import stepping_job
from support.terminal import ESCAPES, assert_inert, printed
from support.traces import WALL_NS, Trace

chdb_session = pytest.importorskip("chdb.session")

RELEASE = ROOT / "tests/compatibility/1666306"
RELEASE_WITH_STEPS = RELEASE.with_name("07db630")
AWKWARD = "x');DROP/**/TABLE\\t\"{hash:String}"


class Interface(BaseHTTPRequestHandler):
    def do_POST(self):
        settings = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        statement = (
            settings.pop("query") + "\n" + self.rfile.read(int(self.headers["Content-Length"])).decode()
        )
        form = settings.pop("default_format", "TabSeparated")
        parameters = {name[6:]: value for name, value in settings.items() if name.startswith("param_")}
        try:
            if self.server.refused and statement.lstrip().startswith(self.server.refused):
                raise RuntimeError("Code: 243. Not enough space")
            for name in settings.keys() - {"wait_end_of_query", *(f"param_{name}" for name in parameters)}:
                self.server.session.query(f"SET {name} = {settings[name]}")
            self.server.session.query(f"USE {self.headers['X-ClickHouse-Database']}")
            status, body = 200, self.server.session.query(statement, form, params=parameters).bytes()
        except RuntimeError as error:
            status, body = 500, str(error).encode()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Database:
    def __init__(self, tree, server):
        self.command, self.server = tree / "bin" / "tpagent-clickhouse", server
        self.variables = {
            "CLICKHOUSE_URL": f"http://127.0.0.1:{server.server_port}",
            "CLICKHOUSE_DATABASE": "gpu",
        }

    def __call__(self, *arguments, status=0, **variables):
        return run(
            self.command, *arguments, status=status, env=self.variables | variables | {"no_proxy": "*"}
        )

    def query(self, *arguments):
        return json.loads(self("query", *arguments, "--format=JSON", "--days=36500").stdout)["data"]

    def select(self, statement):
        return json.loads(self.server.session.query(statement, "JSON").bytes())["data"]

    def totals(self):
        names = ("executions", "total_ns", "dropped", "untimed")
        sums = ", ".join(f"sum({name}) AS {name}" for name in names)
        return self.select(f"SELECT count() AS processes, {sums} FROM tpagent_processes FINAL")[0]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with HTTPServer(("127.0.0.1", 0), Interface) as server:
        server.session = chdb_session.Session(str(tmp_path_factory.mktemp("clickhouse")))
        server.session.query("SET output_format_json_quote_64bit_integers = 0")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
        server.session.close()


@pytest.fixture
def empty(tree, server):
    server.refused = None
    for statement in ("USE default", "DROP DATABASE IF EXISTS gpu SYNC", "CREATE DATABASE gpu"):
        server.session.query(statement)
    return Database(tree, server)


@pytest.fixture
def database(empty):
    empty("init")
    return empty


def restore(database, release):
    """Fills it with what that release's loader made of that release's summaries."""
    session = database.server.session
    session.query("USE gpu")
    session.query((release / "schema.sql").read_text())
    for table in ("processes", "loaded"):
        rows = lzma.decompress((release / f"clickhouse-{table}.jsonl.xz").read_bytes()).decode()
        session.query(f"INSERT INTO tpagent_{table} FORMAT JSONEachRow\n{rows}")
    return database


@pytest.fixture
def released(empty):
    return restore(empty, RELEASE)


def summarize(output, *inputs):
    output.parent.mkdir(parents=True, exist_ok=True)
    run(TPAGENT, "summarize", *inputs, "--run", "all", "-o", output)
    return output


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Summaries of job 1, whose rank 2 is slow while the others wait, and of a job with awkward names."""
    traces, folder = tmp_path_factory.mktemp("traces"), tmp_path_factory.mktemp("fleet")
    for rank in range(4):
        compute, wait = (15_000, 1000) if rank == 2 else (10_000, 26_000)
        script = launches(matmul=(50, compute), ncclDevKernel_AllReduce=(10, wait))
        record(traces / str(rank), script, TPAGENT_JOB="1", TPAGENT_RUN="1.0", RANK=rank, WORLD_SIZE=4)
        summarize(folder / "1" / f"{rank}.tps", traces / str(rank))
    script = f"module m\nkernel k module=m name={AWKWARD.replace(';', '')}\nset drop 2\n" + launches(
        k=(7, 1000)
    )
    record(traces / "odd", script, TPAGENT_JOB=AWKWARD, TPAGENT_LABELS=f"workload={AWKWARD}")
    summarize(folder / "odd.tps", traces / "odd")
    return folder


def assert_equal_totals(database, *inputs):
    expected, totals = report(*inputs), database.totals()
    assert totals == {name: expected[name] for name in totals}
    rows = database.select(
        "SELECT name, sum(count) AS runs, sum(total_ns) AS ns FROM tpagent_kernels GROUP BY name"
    )
    assert {row["name"]: (row["runs"], row["ns"]) for row in rows} == {
        kernel["name"]: (kernel["count"], kernel["total_ns"]) for kernel in expected["kernels"]
    }


def test_totals_equal_the_reports(database, fleet, tmp_path):
    sample = summarize(tmp_path / "sample.tps", SAMPLE)
    assert "6 loaded" in database("load", fleet, sample).stdout
    assert_equal_totals(database, fleet, sample)


def test_loading_again_or_in_another_grouping_changes_nothing(database, fleet, tmp_path):
    database("load", fleet)
    database("init")
    assert "0 loaded, 5 already there" in database("load", fleet).stdout
    assert "1 loaded" in database("load", summarize(tmp_path / "merged.tps", fleet)).stdout
    assert_equal_totals(database, fleet)
    assert database.totals()["dropped"] == 2


def test_the_later_snapshot_of_a_process_wins_in_either_order(database, tmp_path):
    script = "repeat 4\n" + launches(matmul=(10, 1000)) + "sleep 400\nend\n"
    [segment] = record(tmp_path / "trace", script).glob("*.tpt")
    late = summarize(tmp_path / "late.tps", segment)
    segment.write_bytes(segment.read_bytes()[: segment.stat().st_size - 100])
    early = summarize(tmp_path / "early.tps", segment)
    assert processes(early)[0]["elapsed_ns"] < processes(late)[0]["elapsed_ns"]
    database("load", late)
    database("load", early)
    assert database.select("SELECT ended_cleanly FROM tpagent_processes FINAL") == [{"ended_cleanly": True}]
    assert_equal_totals(database, late)


def test_a_half_copied_file_is_named_and_loads_once_it_is_whole(database, fleet, tmp_path):
    copy = shutil.copytree(fleet, tmp_path / "copy")
    whole = (copy / "odd.tps").read_bytes()
    (copy / "odd.tps").write_bytes(whole[: len(whole) // 2])
    assert "odd.tps" in database("load", copy, status=1).stderr
    assert_equal_totals(database, fleet / "1")
    (copy / "odd.tps").write_bytes(whole)
    database("load", copy)
    assert_equal_totals(database, fleet)


def test_a_linked_folder_and_a_pipe_are_named_and_stop_nothing(database, fleet, tmp_path):
    (tmp_path / "linked").symlink_to(fleet / "1")
    os.mkfifo(tmp_path / "pipe.tps")
    shutil.copy(fleet / "odd.tps", tmp_path / "z.tps")
    result = database("load", tmp_path, status=1)
    assert "linked: links" in result.stderr and "pipe.tps: it is not a regular file" in result.stderr
    assert_equal_totals(database, fleet / "odd.tps")
    database("load", tmp_path / "linked")
    assert_equal_totals(database, fleet)


@pytest.mark.parametrize("table", ["tpagent_processes", "tpagent_lives", "tpagent_loaded"])
def test_a_load_that_the_server_cut_short_can_be_repeated(database, fleet, table):
    database.server.refused = f"INSERT INTO {table}"
    assert "Not enough space" in database("load", fleet, status=1).stderr
    database.server.refused = None
    database("load", fleet)
    assert_equal_totals(database, fleet)
    assert database.select("SELECT count() AS lives FROM tpagent_lives FINAL") == [{"lives": 5}]


def test_an_unreachable_database_costs_nothing(database, fleet):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        [line] = database("load", fleet, status=1, CLICKHOUSE_URL=url).stderr.splitlines()
    assert "cannot reach 127.0.0.1" in line
    assert "5 loaded" in database("load", fleet).stdout


def test_the_late_rank_is_listed(database, tmp_path):
    database(
        "load",
        summarize(tmp_path / "job.tps", write_job(tmp_path / "job", 4, late={2: 40}, wall_ns=time.time_ns())),
    )
    assert [(row["rank"], round(row["late_ms"])) for row in database.query("late-ranks")] == [(2, 40)]


def test_queries(database, fleet):
    database("load", fleet)
    top = database.query("top-kernels")
    assert [(row["name"], row["runs"], row["gpu_ns"]) for row in top] == [
        (kernel["name"], kernel["count"], kernel["total_ns"]) for kernel in report(fleet)["kernels"]
    ]
    trend = database.query("kernel-trend", "--kernel=matmul")
    assert sum(day["runs"] * day["mean_ns"] for day in trend) == pytest.approx(50 * 45_000, rel=1e-3)
    assert [(row["rank"], row["slowdown"]) for row in database.query("stragglers")] == [(2, 1.5)]


@pytest.fixture(scope="module")
def stepping(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stepping")
    return summarize(folder / "job.tps", stepping_job(folder / "trace", labels={"workload": "train"}))


def assert_has_steps(database, summary):
    steps = report(summary)["steps"]
    [trend] = database.query("step-trend")
    assert trend["workload"] == "train"
    assert [trend[f"{name}_ms"] for name in ("step", "compute", "communication", "copy", "idle")] == [
        round(steps[f"{name}_ns"] / 1e6, 3) for name in ("mean", "compute", "communication", "copy", "idle")
    ]
    worst = database.query("idle-causes")[0]
    assert (worst["cause"], worst["share_of_step"]) == ("host_code", pytest.approx(0.5, abs=0.01))


def test_steps_and_their_ledger_equal_the_reports(database, stepping):
    database("load", stepping, RELEASE / "history")
    assert_has_steps(database, stepping)


@pytest.mark.parametrize("first", [["init"], ["load", RELEASE / "history"]], ids=lambda words: words[0])
def test_the_releases_database_is_migrated_with_its_rows(released, stepping, first):
    everything = "SELECT * FROM tpagent_processes FINAL ORDER BY process"
    before, kernels = released.select(everything), released.query("top-kernels")
    assert len(before) >= 12
    released(*first)
    after = released.select(everything)
    assert [{name: row[name] for name in before[0]} for row in after] == before
    assert {row["step_mean_ns"] for row in after} == {None}
    assert released.query("top-kernels") == kernels
    assert "1 loaded, 12 already there" in released("load", RELEASE / "history", stepping).stdout
    assert_has_steps(released, stepping)
    assert_equal_totals(released, RELEASE / "history", stepping)


@pytest.mark.parametrize("first", [["init"], ["load", "--again"]], ids=lambda words: words[0])
def test_a_released_database_with_steps_keeps_its_rows_and_takes_new_ones(empty, stepping, first):
    database = restore(empty, RELEASE_WITH_STEPS)
    summaries = [RELEASE_WITH_STEPS / "history", RELEASE_WITH_STEPS / "summaries"]
    everything = "SELECT * FROM tpagent_processes FINAL ORDER BY process"
    before = database.select(everything)
    assert any(row["step_idle_by_cause"] for row in before)
    # Loaded again, its sums may differ in their last digit.
    for row in before:
        row["step_idle_by_cause"] = pytest.approx(row["step_idle_by_cause"], rel=1e-9)
    database(*first, *summaries * ("load" in first))
    assert [{name: row[name] for name in before[0]} for row in database.select(everything)] == before
    assert " 1 loaded" in database("load", *summaries, stepping).stdout
    assert_equal_totals(database, *summaries, stepping)


@pytest.mark.parametrize("first", ["init", "load"])
@pytest.mark.parametrize("release", [RELEASE, RELEASE_WITH_STEPS], ids=lambda release: release.name)
def test_a_released_database_gains_kinds_and_load(empty, tmp_path, release, first):
    database = restore(empty, release)
    server = serve(tmp_path / "server", labels={"workload": "serve"})
    train_and_evaluate(tmp_path / "trainer", AWKWARD, labels={"workload": "train"})
    summaries = [summarize(tmp_path / f"{name}.tps", tmp_path / name) for name in ("server", "trainer")]
    if first == "init":
        database("init")
    database("load", *summaries)

    def mean(kind, part):
        return round(sum(step.load[part] for step in server.of(kind)) / len(server.of(kind)), 1)

    columns = ("workload", "kind", "steps", "step_requests", "step_tokens", "step_samples")
    trend = database.query("load-trend")
    assert [tuple(row[name] for name in columns) for row in trend] == [
        *(
            ("serve", kind, len(server.of(kind)), mean(kind, "requests"), mean(kind, "tokens"), None)
            for kind in ("decode", "mixed", "prefill")
        ),
        ("train", "train", 30, None, None, 16),
        ("train", AWKWARD, 12, None, None, 64),
    ]
    assert [row["step_ms"] for row in trend[-2:]] == [10.3, 4.3]
    [row] = database.select("SELECT * FROM tpagent_step_kinds WHERE kind = 'decode'")
    [decode] = [kind for kind in report(summaries[0])["steps"]["kinds"] if kind["name"] == "decode"]
    shared = row.keys() & decode.keys()
    assert len(shared) == 15
    assert {name: row[name] for name in shared} == pytest.approx({name: decode[name] for name in shared})
    waits = database.select("SELECT DISTINCT step_no_work_ns AS ns FROM tpagent_processes FINAL ORDER BY ns")
    assert [row["ns"] for row in waits] == [0, pytest.approx(sum(server.pauses), rel=1e-3), None]


def test_the_cost_of_recording_is_an_entry_of_the_ledger(empty, tmp_path):
    with Trace(tmp_path / "trace").process(host_collector=True) as process:
        machine = Machine(process)
        machine.capture(1, [10 * US] * 100, at("capture", 10))
        for _ in range(60):
            machine.replay(1, at("decode", 20), held_ns=295 * US, call_ns=300 * US)
            machine.synchronize(at("decode", 21))
        machine.finish()
    database = restore(empty, RELEASE_WITH_STEPS)
    database("load", summarize(tmp_path / "run.tps", tmp_path / "trace"))
    own_ns = report(tmp_path / "trace")["steps"]["tpagent_ns"]
    assert own_ns > 290 * US
    rows = database.select("SELECT DISTINCT step_tpagent_ns AS ns FROM tpagent_processes FINAL ORDER BY ns")
    assert [row["ns"] for row in rows] == [pytest.approx(own_ns), None]
    assert database.select("SELECT tpagent_ns FROM tpagent_step_kinds") == [
        {"tpagent_ns": pytest.approx(own_ns)}
    ]


def attempt(folder, name, wall_ns, exit_status, job=AWKWARD, **header):
    """16 s of start-up, 10 s of steps, a stall of 0.5 s, a checkpoint of 2 s and 1 s after the last step."""
    life = Job(
        folder / "trace" / name, job=job, run=name, wall_ns=wall_ns, labels={"workload": AWKWARD}, **header
    )
    life.start_up()
    for number in range(100):
        life.step(stalls=number == 30)
        if number == 60:
            life.save(2 * SECOND)
    life.shut_down(exit_status)
    return summarize(folder / "summaries" / f"{name}.tps", folder / "trace" / name)


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """A job that fails, and runs again after 100 s. Each attempt has a summary of its own."""
    folder = tmp_path_factory.mktemp("restarted")
    attempt(folder, "first", WALL_NS, 1)
    attempt(folder, "second", WALL_NS + 129_500 * MS, 0)
    return folder / "summaries"


def lost_seconds(database):
    rows = [row for row in database.query("lost-gpu-hours") if row["part"] != "unknown"]
    return {(row["part"], row["cause"]): row["gpu_hours"] * 3600 for row in rows if row["gpu_hours"] > 1e-5}


def parts_of(database):
    rows = database.select("SELECT part, sum(gpu_seconds) AS seconds FROM tpagent_job_parts GROUP BY part")
    return {row["part"]: row["seconds"] for row in rows}


def assert_equal_parts(database, *inputs):
    job = report(*inputs)["whole_job"]
    expected = {part["name"]: job["workers"] * part["ns"] / SECOND for part in job["parts"]}
    assert dict.fromkeys(expected, 0) | parts_of(database) == pytest.approx(expected, abs=0.005)


def test_lost_hours_are_ranked_by_cause_and_count_once(database, restarted, tmp_path):
    database("load", restarted)
    database("load", "--again", restarted, summarize(tmp_path / "merged.tps", restarted))
    assert_equal_parts(database, restarted)
    lost = lost_seconds(database)
    expected = {
        ("other", "waiting for a restart"): 100,
        ("start_up", "imports"): 24,
        ("start_up", "before CUDA started"): 6,
        ("checkpoint", "saving"): 4,
    }
    assert list(lost.items())[:4] == [(key, pytest.approx(s, abs=0.03)) for key, s in expected.items()]
    [stall] = [row for row in database.query("lost-gpu-hours") if row["part"] == "stall"]
    assert (stall["cause"], stall["top_line"]) == ("garbage collection", "train.py:15 in collate")
    assert (stall["top_workload"], stall["jobs"]) == (AWKWARD, 1)
    assert (stall["gpu_hours"] * 3600, stall["share"]) == pytest.approx((1, 1 / 159), rel=0.01)


def test_a_jobs_next_program_and_another_job_are_no_restarts(database, tmp_path):
    attempt(tmp_path, "first", WALL_NS, 0)
    attempt(tmp_path, "next", WALL_NS + 200 * SECOND, 0)
    attempt(tmp_path, "requeued", WALL_NS + 249_500 * MS, 1, restarts=1)
    attempt(tmp_path, "other", WALL_NS + 400 * SECOND, 0, job="other")
    database("load", tmp_path / "summaries")
    rows = database.select("SELECT run, gpus, round(down_seconds, 1) AS seconds FROM tpagent_restarts")
    assert rows == [{"run": "requeued", "gpus": 1, "seconds": 20}]


@pytest.mark.parametrize("order", [1, -1])
def test_a_wait_for_a_stalled_rank_has_its_cause_once_both_were_in_one_summary(database, tmp_path, order):
    trace = train_with_ranks(tmp_path / "trace")
    nodes = [summarize(tmp_path / f"{path.stem}.tps", path) for path in trace.glob("*.tpt")]
    for summary in [*nodes, summarize(tmp_path / "job.tps", *nodes)][::order]:
        database("load", summary)
    assert_equal_parts(database, trace)
    assert lost_seconds(database)["stall", "garbage collection"] == pytest.approx(2 * 0.5, abs=0.01)


def test_unrecorded_time_and_a_program_without_steps_are_not_known_to_be_lost(database, tmp_path):
    with Trace(tmp_path / "trace").process() as process:
        process.execute("solve", 36 * SECOND)
        process.wait(72 * SECOND, "paused")
    database("load", summarize(tmp_path / "run.tps", tmp_path / "trace"))
    rows = [
        (row["cause"], round(row["gpu_hours"], 4), row["share"]) for row in database.query("lost-gpu-hours")
    ]
    assert rows[-2:] == [("not recorded", 0.02, None), ("no steps were found", 0.01, None)]
    assert lost_seconds(database) == {}
    [day] = database.query("job-trend")
    assert (day["goodput"], day["stalls"], day["stall_share"]) == (None, None, None)


@pytest.mark.parametrize("first", ["init", "load"])
@pytest.mark.parametrize("release", [RELEASE, RELEASE_WITH_STEPS], ids=lambda release: release.name)
def test_a_released_database_gains_the_parts_and_its_own_stay_unknown(empty, restarted, release, first):
    database = restore(empty, release)
    old = database.totals()["processes"]
    if first == "init":
        database("init")
    database("load", "--again", restarted, release / "history")
    days = database.query("job-trend")
    figures = ("gpu_hours", "goodput", "start_up_seconds", "stalls", "stall_share", "restarts")
    [new] = [day for day in days if day["workload"] == AWKWARD]
    assert [new[name] for name in figures] == pytest.approx(
        [159 / 3600, 20 / 159, 16, 1, 1 / 159, 1], rel=0.01
    )
    assert {day[name] for day in days if day is not new for name in figures} == {None}
    assert sum(day["processes_without_parts"] for day in days) == old
    last = database.query("lost-gpu-hours")[-1]
    assert (last["part"], last["cause"], last["gpu_hours"]) == ("unknown", "its summary has no parts", None)


def test_a_loader_that_may_not_migrate_loses_nothing(released, stepping):
    released.server.refused = "-- The mean steady step"
    assert "until 'init' has added them" in released("load", stepping).stderr
    assert_equal_totals(released, RELEASE / "history", stepping)
    released.server.refused = None
    released("init")
    assert released.query("step-trend") == []
    released("load", stepping)
    assert_has_steps(released, stepping)


def test_what_an_older_loader_read_gets_its_steps_when_loaded_again(released, stepping):
    released.server.refused = "-- The mean steady step"
    released("load", stepping)
    digest = hashlib.sha256(stepping.read_bytes()).hexdigest()
    released.server.session.query(f"INSERT INTO tpagent_loaded VALUES ('{digest}')")
    released.server.refused = None
    assert "0 loaded" in released("load", stepping).stdout
    released("load", "--again", stepping)
    assert_has_steps(released, stepping)


def test_names_stay_text(database, fleet):
    database("load", fleet)
    [kernel] = processes(fleet / "odd.tps")[0]["kernels"]
    assert [day["runs"] for day in database.query("kernel-trend", "--kernel", kernel["name"])] == [5]
    [job] = database.query("jobs-using-hash", "--hash", kernel["hash"][:12])
    assert (job["job"], job["workload"], job["name"]) == (AWKWARD, AWKWARD, kernel["name"])
    assert database.query("jobs-using-hash", "--hash", "' OR 1 --") == []


def test_wrong_use_names_the_cause(database):
    assert "needs --kernel" in database("query", "kernel-trend", status=2).stderr
    assert "set CLICKHOUSE_URL" in database("init", status=2, CLICKHOUSE_URL="").stderr


def load_steps(database, folder, **header):
    stepping_job(folder / "trace", **header)
    run(TPAGENT, "summarize", folder / "trace", "-o", folder / "1.tps")
    database("load", folder / "1.tps")


def test_no_escape_is_passed_on(database, tmp_path):
    load_steps(database, tmp_path, labels={"workload": f"train{ESCAPES}"})
    command = [database.command, "query", "step-trend", "--days=36500", "--format"]
    variables = database.variables | {"no_proxy": "*"}
    for form in ("TabSeparatedWithNames", "CSV", "JSON", "PrettyCompact", "Vertical"):
        status, output = printed(*command, form, env=variables)
        assert status == 0 and b"train" in output
        assert_inert(output)
    assert database.query("step-trend")[0]["workload"] == f"train{ESCAPES}"
    assert_inert(database("load", tmp_path / ESCAPES, status=1).stderr)
    assert_inert(database("init", ESCAPES, status=2).stderr)

    # A binary format is exact, but not on a terminal.
    assert ESCAPES.encode() in printed(*command, "RowBinary", env=variables)[1]
    screen, terminal = pty.openpty()
    printed(*command, "RowBinary", env=variables, stdout=terminal)
    assert_inert(os.read(screen, 4096).replace(b"\r\n", b"\n"))
    os.close(screen)
    os.close(terminal)


def test_the_time_to_look_back_is_read_as_typed(database, tmp_path):
    load_steps(database, tmp_path, wall_ns=time.time_ns() - 2 * 3600 * 10**9)
    rows = [
        database("query", "step-trend", "--days", days).stdout.count("\n") - 1
        for days in ("1", "3hr", "1h30m")
    ]
    assert rows == [1, 1, 0]
    assert "a time such as" in database("query", "step-trend", "--days=-1", status=2).stderr
