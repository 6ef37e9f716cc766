"""A real Prometheus scrapes a real node_exporter, which serves what `tpagent metrics` writes."""

import json
import math
import re
from pathlib import Path

import pytest
import yaml
from deployment import fetch, free_address, launches, record, require, run, serving, wait_for

from support import ROOT, TPAGENT
from support.live_jobs import Job
from support.serving import serve, train_and_evaluate
from support.stepping import LEDGER_NS, STEP_NS, stepping_job

RULES = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARD = json.loads((ROOT / "deploy/grafana/tpagent.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
AWKWARD = 'a "job" \\ with\nlines}'


class Monitor:
    def __init__(self, folder):
        self.traces, self.metrics = folder / "traces", folder / "textfiles" / "tpagent.prom"
        self.metrics.parent.mkdir()
        self.address = free_address()

    def run_jobs(self):
        script = "set drop 1\nlaunch lost\n" + launches(matmul=(30, 10_000), softmax=(10, 2000))
        for number, job in enumerate(("17", AWKWARD)):
            record(
                self.traces / str(number), script + "sleep 5\nlaunch softmax ns=0\nsync\n", TPAGENT_JOB=job
            )
        stepping_job(self.traces / f"loop{len(list(self.traces.iterdir()))}", job="loop")
        self.server = serve(self.traces / f"server{len(list(self.traces.iterdir()))}", job="loop-server")
        train_and_evaluate(self.traces / f"trainer{len(list(self.traces.iterdir()))}", job="loop-trainer")
        self.stall(self.traces / f"stalling{len(list(self.traces.iterdir()))}")
        run(TPAGENT, "metrics", self.traces, "-o", self.metrics)

    @staticmethod
    def stall(folder):
        """16 s of start-up, 2.5 s of steps, a stall of 0.5 s and 1 s of shut-down."""
        job = Job(folder, job="loop-stalling")
        job.start_up()
        for number in range(25):
            job.step(stalls=number == 12)
        job.shut_down()

    def api(self, path, **parameters):
        body = fetch(self.address, f"/api/v1/{path}", **parameters)
        return json.loads(body)["data"] if body else None

    def query(self, expression):
        return (self.api("query", query=expression) or {}).get("result", [])

    def values(self, expression, label):
        return {series["metric"][label]: float(series["value"][1]) for series in self.query(expression)}

    def wait_for_runs(self, runs):
        expected = {"17": runs, AWKWARD: runs}
        wait_for(
            lambda: self.values('tpagent_runs_total{job_id!~"loop.*"}', "job_id") == expected,
            f"a scrape of {expected}",
        )


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    """Has scraped six jobs twice, and each has done the same work again in between."""
    folder = tmp_path_factory.mktemp("prometheus")
    monitor, exporter = Monitor(folder), free_address()
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    monitor.run_jobs()
    with (
        serving(
            require("prometheus-node-exporter"),
            f"--web.listen-address={exporter}",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={monitor.metrics.parent}",
        ),
        serving(
            require("prometheus"),
            f"--web.listen-address={monitor.address}",
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data",
        ),
    ):
        monitor.wait_for_runs(41)
        monitor.run_jobs()
        monitor.wait_for_runs(82)
        yield monitor


def test_promtool_accepts_the_metrics(monitor):
    run(require("promtool"), "check", "metrics", input=monitor.metrics.read_text())
    assert monitor.values("node_textfile_scrape_error", "job") == {"node": 0}


def test_prometheus_has_the_jobs_figures(monitor):
    seconds = monitor.values('tpagent_kernel_seconds_total{job_id="17"}', "kernel")
    assert seconds == pytest.approx({"matmul": 60 * 10e-6, "softmax": 20 * 2e-6}, rel=1e-3)
    assert monitor.values('tpagent_lost_runs_total{job_id="17"} > 0', "cause") == {"cupti": 2}


def panel(metric, job="loop"):
    [query, *_] = [target["expr"] for target in TARGETS if metric in target["expr"]]
    return query.replace("$job_id", job).replace("$__rate_interval", "10m")


def test_the_panels_give_each_kinds_step_and_load(monitor):
    decode = monitor.server.of("decode")
    seconds, requests = (
        monitor.values(panel(f"tpagent_kind_{name}_total", "loop-server"), "kind")["decode"]
        for name in ("seconds", "requests")
    )
    assert seconds == pytest.approx(sum(step.duration_ns for step in decode) / len(decode) / 1e9, rel=1e-3)
    assert requests == pytest.approx(sum(step.load["requests"] for step in decode) / len(decode), rel=1e-3)


def test_the_panels_give_the_step_and_its_ledger(monitor):
    step = monitor.values(panel("tpagent_step_seconds_total"), "job_id")
    assert step == {"loop": pytest.approx(STEP_NS / 1e9, rel=1e-3)}
    ledger = monitor.values(panel("tpagent_ledger_seconds_total"), "entry")
    assert ledger == pytest.approx({entry: ns / 1e9 for entry, ns in LEDGER_NS.items()}, rel=1e-3)


def test_the_panels_give_goodput_start_up_and_stalls(monitor):
    goodput, start_up, stalls = (
        monitor.values(panel(f"tpagent_{name}_seconds_total", "loop-stalling"), label)
        for name, label in (("job", "job_id"), ("start_up", "cause"), ("stall", "cause"))
    )
    assert goodput == {"loop-stalling": pytest.approx(2.5 / 20, rel=0.01)}
    assert (start_up["before CUDA started"], start_up["imports"]) == pytest.approx((3, 12), rel=0.01)
    assert stalls == {"garbage collection": pytest.approx(0.5 / 20, rel=0.01)}


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_each_panels_query_gives_labelled_numbers(monitor, panel):
    for target in panel["targets"]:
        found = monitor.query(target["expr"].replace("$job_id", ".*").replace("$__rate_interval", "10m"))
        values = [float(series["value"][1]) for series in found]
        assert all(map(math.isfinite, values)) and max(values) > 0
        if panel["fieldConfig"]["defaults"]["unit"] == "percentunit":
            assert max(values) < 1.001
        for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
            assert all(label in series["metric"] for series in found)


def test_the_job_menu_is_filled(monitor):
    menu = DASHBOARD["templating"]["list"][1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", menu).groups()
    assert set(monitor.values(metric, label)) == {
        "17",
        AWKWARD,
        "loop",
        "loop-server",
        "loop-trainer",
        "loop-stalling",
    }


def test_the_rules_use_metrics_that_exist_and_notice_the_losses(monitor):
    # These jobs have ended. tests/analysis/test_ranks.py and test_estimates.py have live ones.
    of_live_jobs = {
        "tpagent_seconds_since_last_step",
        "tpagent_stalled_processes",
        "tpagent_rank_own_step_seconds",
    }
    for metric in set(re.findall(r"(?<!:)tpagent_\w+", RULES.read_text())) - of_live_jobs:
        is_declared = f"# TYPE {metric} " in monitor.metrics.read_text()
        assert is_declared if metric.startswith("tpagent_window_") else monitor.query(metric), metric
    wait_for(lambda: monitor.query('ALERTS{alertname="TpagentLosingRuns",job_id="17"}'), "the alert")


def test_each_alert_fires_when_it_should_and_only_then():
    run(require("promtool"), "check", "rules", RULES)
    run(require("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_cron_line_covers_every_user(tree, tmp_path):
    line = (tree / "share/tpagent/prometheus/tpagent.cron").read_text().splitlines()[-1]
    command = line.split(" root ", 1)[1].replace("logger -t tpagent", "cat")
    for folder in ("/var/tmp", "/run/lock", "/var/lib/prometheus/node-exporter"):
        command = command.replace(folder, str(tmp_path))
    variables = {"PATH": f"{tree}/bin:/usr/bin:/bin"}
    assert run("sh", "-c", command, env=variables).stdout == ""
    for user in (1001, 1002):
        record(tmp_path / f"tpagent-{user}/node/{user}.0.0", launches(matmul=(3, 1000)), TPAGENT_JOB=user)
    assert run("sh", "-c", command, env=variables).stdout == ""
    found = re.findall(r'tpagent_runs_total{job_id="(\d+)"} (\d+)', (tmp_path / "tpagent.prom").read_text())
    assert sorted(found) == [("1001", "3"), ("1002", "3")]
