"""The Slurm scripts, under a real Slurm whose task prolog and epilog are ours, on the fake CUDA libraries."""

import json
import os
import shlex
import sys
import time

import pytest
from deployment import counts, launches, processes, program, report, run, wait_for
from slurm_cluster import USER_ID, Cluster

from support import TPAGENT
from support.recording import Recording
from support.terminal import ESCAPES, assert_inert

STEP = launches(matmul=(20, 5000), softmax=(10, 1000))


@pytest.fixture(scope="module")
def cluster(open_folder, tree):
    folder = open_folder / "slurm"
    folder.mkdir()
    cluster = Cluster(folder, tree)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


class Site:
    """One test's own disks and settings."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.local, self.shared = folder / "local" / f"tpagent-{USER_ID}", folder / "shared"
        self.config = folder / "slurm.conf"
        self.config.write_text(
            f"TPAGENT_SLURM_LOCAL={self.local.parent}\nTPAGENT_SLURM_SHARED={self.shared}\n"
        )
        self.configure("TPAGENT_SLURM_EPILOG_SECONDS=120")
        self.variables = {"TPAGENT_SLURM_CONF": str(self.config)}
        self.step = program(folder / "step", STEP)

    def configure(self, line):
        self.config.write_text(f"{self.config.read_text()}{line}\n")

    def run(self, *command, check=True, **variables):
        return self.cluster.run(*command, env=self.variables | variables, check=check)

    def submit(self, script, *options):
        output = f"--output={self.folder}/output-%j"
        return self.run("sbatch", "--parsable", output, *options, "--wrap", script).stdout.strip()

    def batch(self, script, *options):
        job = self.submit(script, *options)
        self.wait_for_jobs()
        return job

    def wait_for_jobs(self):
        wait_for(lambda: not self.run("squeue", "--noheader").stdout, "the queue to empty", 180)
        self.cluster.wait_until_idle()

    def delivered(self):
        return sorted(path.name for path in self.shared.glob("nodes/*/*"))


@pytest.fixture
def site(cluster, tmp_path):
    site = Site(cluster, tmp_path)
    yield site
    site.run("scancel", "--partition=all")
    site.wait_for_jobs()


def recorded(command):
    return shlex.join(["tpagent-slurm", "run", *command])


def test_the_wrapper_records_every_launch_and_the_nodes_merge_into_one_summary(site):
    job = site.batch(f"srun {recorded(site.step)}", "--nodes=2", "--ntasks-per-node=2", "--job-name=train")
    assert site.delivered() == [f"{job}.0.0.node1.tps", f"{job}.0.0.node2.tps"]
    summary = site.shared / "jobs" / f"{job}.tps"
    assert counts(summary) == {"matmul": 80, "softmax": 40}
    rows = processes(summary)
    assert sorted((row["rank"], row["host"]) for row in rows) == list(
        enumerate(2 * ["node1"] + 2 * ["node2"])
    )
    assert {(row["job"], row["labels"]["workload"]) for row in rows} == {(job, "train")}
    assert report(summary)["missing_ranks"] == []
    assert (site.folder / f"output-{job}").read_text() == ""
    assert counts(site.shared) == counts(site.local) == counts(summary)
    assert json.loads(site.run("tpagent-slurm", "report", job, "--json").stdout)["executions"] == 120


def test_the_prolog_puts_an_unchanged_job_under_a_budget(site):
    server = program(site.folder / "server", "repeat 300\nlaunch matmul\nsleep 5\nend\nsync\n")
    job = site.batch(f"srun {shlex.join(server)}; srun printenv TPAGENT_BUDGET", "--nodes=2")
    assert (site.folder / f"output-{job}").read_text().split()[-2:] == ["0.5%", "0.5%"]
    whole = report(site.shared / "jobs" / f"{job}.tps")
    assert whole["processes"] == 2
    assert whole["coverage"] < 1
    assert [path.name for path in site.local.glob("node?/[0-9]*")] == [f"{job}.0.0"] * 2


def test_a_program_in_the_batch_script_itself_lacks_no_rank(site):
    job = site.batch(shlex.join(site.step), "--ntasks=3")
    whole = report(site.shared / "jobs" / f"{job}.tps")
    assert (whole["processes"], whole["missing_ranks"]) == (1, [])


@pytest.mark.parametrize(
    "variable", ["TPAGENT_COLLECT=Off", "TPAGENT_COLLECT=0", "CUDA_INJECTION64_PATH=/other/tool.so"]
)
def test_a_user_can_opt_out(site, variable):
    printed = site.run("env", variable, "srun", "env").stdout.splitlines()
    assert variable in printed
    assert not [line for line in printed if "libtpagent" in line or line.startswith("TPAGENT_BUDGET")]
    assert not site.local.exists()


def test_the_prolog_keeps_a_users_budget_and_labels(site):
    command = ["srun", "printenv", "TPAGENT_BUDGET", "TPAGENT_LABELS"]
    printed = site.run(*command, TPAGENT_BUDGET="2%", TPAGENT_LABELS="team=a, workload=mine").stdout
    assert printed.splitlines() == ["2%", "team=a, workload=mine"]


@pytest.mark.parametrize(
    ("variables", "mode"),
    [
        ({"TPAGENT_SLURM_EVERY": "10m"}, "TPAGENT_EVERY=10m"),
        ({"TPAGENT_SLURM_EVERY": "10m", "TPAGENT_BUDGET": "2%"}, "TPAGENT_BUDGET=2%"),
        ({"TPAGENT_EVERY": "1m"}, "TPAGENT_EVERY=1m"),
    ],
)
def test_a_job_has_one_mode_and_the_users_wins(site, variables, mode):
    printed = site.run("srun", "printenv", **variables).stdout.splitlines()
    assert [line for line in printed if line.startswith(("TPAGENT_BUDGET", "TPAGENT_EVERY"))] == [mode]


@pytest.mark.parametrize("launcher", ["srun", ""])
def test_a_budget_that_the_batch_script_exports_wins_over_the_sites_interval(site, launcher):
    site.configure("TPAGENT_SLURM_EVERY=10m")
    job = site.batch(f"export TPAGENT_BUDGET=2%; {launcher} {shlex.join(site.step)}")
    [segment] = site.local.glob("*/*/*.tpt")
    [process] = Recording(segment.parent).processes
    assert (process.header.budget, process.header.every_ns) == (pytest.approx(0.02), 0)
    assert "ignored" not in (site.folder / f"output-{job}").read_text()


def test_the_sites_times_are_read_as_typed_and_its_slips_are_named(tree, tmp_path):
    config = tmp_path / "slurm.conf"
    variables = {"SLURM_JOB_ID": 7, "SLURMD_NODENAME": "n", "TPAGENT_SLURM_CONF": config}
    variables |= {"TPAGENT_SLURM_LOCAL": tmp_path, "TPAGENT_SLURM_SHARED": tmp_path / "shared"}

    def script(setting, *arguments):
        config.write_text(setting)
        return run(tree / "bin/tpagent-slurm", *arguments, env=variables).stderr

    assert script("TPAGENT_SLURM_RUN_SECONDS=00:10:00", "run", *program(tmp_path / "step", STEP)) == ""
    [mark] = tmp_path.glob("tpagent-*/n/*/.summarised")
    os.utime(mark, (0, mark.stat().st_mtime - 2 * 3600))
    assert "nearest is TPAGENT_SLURM_EVERY" in script("TPAGENT_SLURM_EVRY=10m", "collect")
    assert "not 'long'; it is 1d" in script("TPAGENT_SLURM_KEEP_MINUTES=long", "collect")
    assert script("TPAGENT_SLURM_KEEP_MINUTES=121", "collect") == "" and mark.exists()
    assert script("TPAGENT_SLURM_KEEP_MINUTES=1h30m", "collect") == "" and not mark.exists()


def test_no_escape_is_passed_on(tree):
    assert_inert(run(tree / "bin/tpagent-slurm", "report", f"1{ESCAPES}", status=2).stderr)


def test_a_job_name_stays_text(site):
    name = "a b/../'$(touch made)\"; x,y=z\nexport MADE=1"
    result = site.run(
        "srun", f"--job-name={name}", "sh", "-c", f"{shlex.join(site.step)}; printenv MADE; true"
    )
    assert result.stdout == ""
    assert not (site.cluster.folder / "made").exists()
    [row] = processes(site.shared)
    assert row["labels"] == {"workload": name.replace(",", "_").replace("\n", "_")}


def test_each_task_of_an_array_is_a_job(site):
    job = site.batch(f"srun {recorded(site.step)}", "--array=3-4")
    for index in (3, 4):
        [row] = processes(site.shared / "jobs" / f"{job}_{index}.tps")
        assert (row["job"], row["executions"]) == (f"{job}_{index}", 30)


def waiting_step(site, ready):
    """Launches, leaves a file in the folder `ready` once that is on disk, and never ends."""
    ready.mkdir()
    command = program(site.folder / "waiting", f"{STEP}sleep 2000\necho ready\nsleep 600000\n")
    return ["sh", "-c", f"exec {shlex.join(command)} >{ready}/$SLURM_PROCID"]


def wait_until_ready(ready, tasks):
    wait_for(lambda: sum(path.read_text() == "ready\n" for path in ready.iterdir()) == tasks, "the tasks")


def test_a_requeued_job_keeps_both_attempts_apart(site):
    first = recorded(waiting_step(site, site.folder / "ready"))
    script = f'if [ -z "$SLURM_RESTART_COUNT" ]; then srun {first}; else srun {recorded(site.step)}; fi'
    job = site.submit(script, "--nodes=2", "--requeue")
    wait_until_ready(site.folder / "ready", 2)
    site.run("scontrol", "requeue", job)
    wait_for(lambda: site.run("squeue", "-h", "-o%t").stdout == "PD\n", "the requeue")
    # Slurm holds a requeued job for two minutes. Its clock counts seconds, so keep the attempts apart by one.
    time.sleep(1.1)
    site.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    site.wait_for_jobs()
    rows = processes(site.shared / "jobs" / f"{job}.tps")
    assert sorted((row["run"], row["rank"], row["executions"], row["ended_cleanly"]) for row in rows) == [
        (f"{job}.{attempt}.0", rank, 30, attempt == 1) for attempt in (0, 1) for rank in (0, 1)
    ]


def test_torchrun_under_srun_has_torchruns_ranks(site):
    torchrun = f"{sys.executable} -m torch.distributed.run --nnodes=2 --nproc-per-node=2 --no-python"
    torchrun += " --node-rank=$SLURM_NODEID --master-addr=127.0.0.1"
    job = site.batch("srun " + recorded(["sh", "-c", f"{torchrun} {shlex.join(site.step)}"]), "--nodes=2")
    summary = site.shared / "jobs" / f"{job}.tps"
    ranks = sorted((row["rank"], row["world_size"], row["host"]) for row in processes(summary))
    assert ranks == [(0, 4, "node1"), (1, 4, "node1"), (2, 4, "node2"), (3, 4, "node2")]
    assert counts(summary) == {"matmul": 80, "softmax": 40}


def test_a_dead_nodes_ranks_are_named_and_arrive_once_it_is_back(site):
    step = recorded(waiting_step(site, site.folder / "ready"))
    job = site.submit(f"srun {step}", "--nodes=2", "--ntasks-per-node=2", "--no-requeue")
    wait_until_ready(site.folder / "ready", 4)
    site.cluster.kill_node("node2")
    site.run("scontrol", "update", "NodeName=node2", "State=DOWN", "Reason=power")
    wait_for(lambda: not site.run("squeue", "--noheader").stdout, "the job to fail")
    while_down = site.run("tpagent-slurm", "report", job).stdout
    site.cluster.start_node("node2")
    site.run("scontrol", "update", "NodeName=node2", "State=RESUME", check=False)
    site.cluster.wait_until_idle()
    assert "Missing ranks: 2-3" in while_down

    site.run("srun", "--nodelist=node2", "true")
    whole = json.loads(site.run("tpagent-slurm", "report", job, "--json").stdout)
    assert (whole["executions"], whole["missing_ranks"]) == (120, [])


@pytest.mark.parametrize("setting", ["", "TPAGENT_SLURM_LOCAL=/dev/null/$NEVER_SET"])
def test_the_wrapper_passes_on_input_output_and_status(site, setting):
    site.configure(setting)
    result = site.run("sh", "-c", "echo words | srun tpagent-slurm run sh -c 'cat; exit 7'", check=False)
    assert (result.stdout, result.returncode) == ("words\n", 7)


def test_a_full_shared_disk_keeps_the_summary_for_a_retry(site):
    site.shared.mkdir()
    site.cluster.mount_small_disk(site.shared)
    site.run("sh", "-c", f"cat /dev/zero >{site.shared}/filler", check=False)
    result = site.run("srun", "--nodelist=node1", "sh", "-c", recorded(site.step))
    assert "keeping" in result.stderr
    assert site.run("find", site.shared, "-name", "*.tps*").stdout == ""
    [kept] = site.local.glob("node1/.outbox/*.tps")

    site.run("rm", site.shared / "filler")
    site.run("tpagent-slurm", "collect", SLURMD_NODENAME="node1")
    assert json.loads(site.run(TPAGENT, "report", site.shared, "--json").stdout)["executions"] == 30
    assert not kept.exists()


def test_the_umask_opens_a_jobs_files_to_the_group_and_no_other_jobs(site):
    private = site.batch(f"srun {recorded(site.step)}")
    opened = site.batch(f"TPAGENT_UMASK=027 srun {recorded(site.step)}")
    site.run("tpagent-slurm", "report", private, TPAGENT_UMASK="027")

    def group_may_read(path):
        folders = [
            folder
            for folder in path.parents
            if folder.is_relative_to(site.local) or folder.is_relative_to(site.shared)
        ]
        assert not any(entry.stat().st_mode & 0o027 for entry in [path, *folders])
        return bool(path.stat().st_mode & 0o040) and all(folder.stat().st_mode & 0o010 for folder in folders)

    for job in (private, opened):
        files = [
            *site.local.glob(f"*/{job}.*/*.tpt"),
            *site.shared.glob(f"nodes/{job}/*"),
            site.shared / f"jobs/{job}.tps",
        ]
        assert list(map(group_may_read, files)) == [job == opened] * 3


@pytest.mark.parametrize("step_id", ["-5", "4294967291"])
def test_a_numbered_batch_step_is_the_batch_step_and_merges_the_job(tree, tmp_path, step_id):
    variables = {
        "SLURM_JOB_ID": 7,
        "SLURM_STEP_ID": step_id,
        "SLURMD_NODENAME": "n",
        "TPAGENT_SLURM_CONF": os.devnull,
    }
    variables |= {"TPAGENT_SLURM_LOCAL": tmp_path, "TPAGENT_SLURM_SHARED": tmp_path / "shared"}
    run(tree / "bin/tpagent-slurm", "run", *program(tmp_path / "step", STEP), env=variables)
    assert (tmp_path / "shared/nodes/7/7.0.batch.n.tps").exists()
    assert [row["run"] for row in processes(tmp_path / "shared/jobs/7.tps")] == ["7.0.batch"]


def break_local_disk(site):
    site.local.parent.write_text("")


def break_settings(site):
    site.configure('echo "export MADE=1"; exit 9')


def link_private_folder(site):
    (site.folder / "elsewhere").mkdir()
    site.local.parent.mkdir()
    site.local.symlink_to(site.folder / "elsewhere")


def hang_outbox(site):
    (site.local / "node1" / ".outbox").mkdir(parents=True)
    os.mkfifo(site.local / "node1" / ".outbox" / ".lock")
    site.configure("TPAGENT_SLURM_EPILOG_SECONDS=1")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (break_local_disk, "cannot make the private folder"),
        (break_settings, "export MADE=1"),
        (link_private_folder, "cannot make the private folder"),
        (hang_outbox, "gave up after 1 s"),
    ],
)
def test_a_fault_of_ours_neither_fails_the_job_nor_drains_the_node(site, fault, message):
    fault(site)
    result = site.run("srun", "--nodelist=node1", "sh", "-c", f"{shlex.join(site.step)} && echo done$MADE")
    assert result.stdout == "done\n"
    assert result.stderr.count(message) == 1
    site.cluster.wait_until_idle()
    assert site.delivered() == []
    assert not list(site.folder.glob("elsewhere/*"))


def test_old_raw_traces_go_once_they_are_summarised(site):
    site.run("srun", "--nodelist=node1", "tpagent-slurm", "run", *site.step)
    [mark] = site.local.glob("node1/*/.summarised")
    site.run("srun", "--nodelist=node1", "true")
    assert mark.exists()
    os.utime(mark, (0, mark.stat().st_mtime - 25 * 3600))
    site.run("srun", "--nodelist=node1", "true")
    assert not mark.parent.exists()
    assert report(site.shared)["executions"] == 30


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["report", "../1"], 2, "not a job id"),
        (["report", "99"], 1, "job 99 has no summaries"),
        (["run", "true"], 2, "not a Slurm job"),
    ],
)
def test_wrong_use_names_the_cause(tree, tmp_path, arguments, status, message):
    result = run(tree / "bin" / "tpagent-slurm", *arguments, status=status, env={"HOME": tmp_path})
    assert message in result.stderr


def test_the_nightly_example_records_every_launch_despite_the_prolog(site, tree):
    (site.folder / "workloads.conf").write_text(f"train: {shlex.join(site.step)}\n")
    example = tree / "share/tpagent/nightly/nightly.sbatch"
    # The test cluster has no GPU to grant.
    (site.folder / "nightly.sbatch").write_text(example.read_text().replace("#SBATCH --gpus=1\n", ""))
    site.run(
        "sbatch", "--wait", f"--chdir={site.folder}", site.folder / "nightly.sbatch", HOME=str(site.folder)
    )
    assert counts(site.folder / "tpagent-nightly" / "history") == {"matmul": 20, "softmax": 10}
    assert (site.folder / "tpagent-nightly" / "dashboard.html").exists()
