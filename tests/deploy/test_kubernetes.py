"""Builds the Kustomize files, checks them against Kubernetes' schemas, and runs their commands."""

import os
import re
import shlex
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from deployment import (
    counts,
    fetch,
    free_address,
    launches,
    processes,
    program,
    require,
    run,
    serving,
    wait_for,
)

from support import ROOT
from support.recording import Recording

kubernetes_validate = pytest.importorskip("kubernetes_validate")

FOLDER = ROOT / "deploy" / "kubernetes"


def build(folder):
    built = yaml.safe_load_all(run(require("kustomize"), "build", folder).stdout)
    return {resource["kind"]: resource for resource in built}


def pod_of(resource):
    return resource["spec"].get("jobTemplate", resource)["spec"]["template"]["spec"]


class Pod:
    """Does a kubelet's part. Volumes are folders, and the image's /usr is the install tree."""

    def __init__(self, spec, node, tree, fields=None):
        self.spec, self.tree, self.fields = spec, tree, fields or {}
        own = Path(tempfile.mkdtemp(dir=node))
        own.chmod(0o755)
        self.volumes = {}
        for volume in spec["volumes"]:
            host = volume.get("hostPath")
            folder = self.volumes[volume["name"]] = node / host["path"][1:] if host else own / volume["name"]
            if not folder.exists():
                folder.mkdir(parents=True)
                folder.chmod(0o755 if host else 0o777)

    def prepare(self, container, command=None):
        """Returns the container's command, and the environment and user to run it with."""
        variables = {}

        def expand(text):
            return re.sub(r"\$\((\w+)\)", lambda found: variables.get(found[1], found[0]), text)

        for variable in container.get("env", []):
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            variables[variable["name"]] = self.fields[field] if field else expand(variable["value"])
        paths = {"/usr": self.tree}
        for mount in container["volumeMounts"]:
            volume = self.volumes[mount["name"]]
            folder = paths[mount["mountPath"]] = volume / expand(mount.get("subPathExpr", ""))
            if not folder.exists():
                folder.mkdir()
                folder.chmod(volume.stat().st_mode)
        mounted = re.compile(rf"(?<![\w/])({'|'.join(sorted(paths, key=len, reverse=True))})(?![\w-])")

        def place(text):
            return mounted.sub(lambda found: str(paths[found[1]]), text)

        words = command or [
            place(expand(word)) for word in container.get("command", []) + container.get("args", [])
        ]
        options = {"env": {name: place(value) for name, value in variables.items()}, "cwd": "/"}
        options["env"]["PATH"] = f"{self.tree}/bin:/usr/bin:/bin"
        context = self.spec.get("securityContext", {}) | container.get("securityContext", {})
        if os.geteuid() == 0:
            options |= {
                "user": context.get("runAsUser"),
                "group": context.get("runAsGroup"),
                "extra_groups": [],
            }
        else:
            words = [word.replace("65532", str(os.getegid())) for word in words]
        return words, options

    def initialise(self):
        for container in self.spec["initContainers"]:
            command, options = self.prepare(container)
            run(*command, **options)
        return self


@pytest.fixture
def node(open_folder):
    folder = Path(tempfile.mkdtemp(dir=open_folder))
    folder.chmod(0o755)
    return folder


@pytest.mark.parametrize("name", ["example", "node-metrics", "nightly"])
def test_manifests_are_valid_and_unprivileged(name):
    for kind, resource in build(FOLDER / name).items():
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)
        if kind in ("Job", "DaemonSet", "CronJob"):
            pod = pod_of(resource)
            assert not {"hostPID", "hostIPC", "hostNetwork"} & pod.keys()
            for container in pod["initContainers"] + pod["containers"]:
                if container["name"] != "trainer":
                    context = container["securityContext"]
                    assert (context["capabilities"], context["allowPrivilegeEscalation"]) == (
                        {"drop": ["ALL"]},
                        False,
                    )
                    assert "privileged" not in context


def test_the_patch_keeps_what_a_pod_has_and_honours_opting_out(tmp_path):
    shutil.copytree(FOLDER / "agent", tmp_path / "agent")
    server = {"name": "server", "image": "a", "env": [{"name": "MODEL", "value": "b"}]}
    sidecar = {"name": "sidecar", "image": "c"}
    spec = {"template": {"spec": {"containers": [server, sidecar], "initContainers": [{"name": "fetch"}]}}}
    resources = [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": spec},
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "b"}, "spec": spec},
    ]
    resources[1]["metadata"]["labels"] = {"tpagent": "off"}
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(resources))
    (tmp_path / "kustomization.yaml").write_text("resources: [all.yaml]\ncomponents: [agent]\n")
    built = build(tmp_path)
    assert built["StatefulSet"] == resources[1]
    assert built["Deployment"]["spec"].keys() == {"template"}
    pod = pod_of(built["Deployment"])
    assert [container["name"] for container in pod["initContainers"]] == ["tpagent", "fetch"]
    patched, untouched = pod["containers"]
    assert (patched["name"], patched["image"], untouched) == ("server", "a", sidecar)
    assert {"MODEL", "CUDA_INJECTION64_PATH"} <= {variable["name"] for variable in patched["env"]}


def test_a_patched_job_is_recorded_and_the_daemonset_serves_its_metrics(node, tree):
    daemon = Pod(pod_of(build(FOLDER / "node-metrics")["DaemonSet"]), node, tree).initialise()
    traces = daemon.volumes["traces"]
    job = pod_of(build(FOLDER / "example")["Job"])
    for index in (0, 1):
        fields = {
            "metadata.name": f"train-{index}",
            "metadata.namespace": "research",
            "metadata.labels['batch.kubernetes.io/job-name']": "train",
            "metadata.labels['batch.kubernetes.io/controller-uid']": "uid-1",
        }
        pod = Pod(job, node, tree, fields).initialise()
        command, options = pod.prepare(
            job["containers"][0], program(node / "step", launches(matmul=(5, 1000)))
        )
        options["env"]["JOB_COMPLETION_INDEX"] = index
        assert run(*command, **options).stderr == ""
    rows = sorted(processes(traces), key=lambda row: row["rank"])
    assert [(row["job"], row["run"], row["rank"], row["labels"]) for row in rows] == [
        ("train", "uid-1", index, {"pod": f"train-{index}", "namespace": "research"}) for index in (0, 1)
    ]

    old = traces / "research_train-1"
    for path in [old, *old.rglob("*")]:
        os.utime(path, (0, path.stat().st_mtime - 8 * 86400))
    (loop, loop_options), (flags, exporter_options) = map(daemon.prepare, daemon.spec["containers"])
    address = free_address()
    flags = [flag.replace("=:9100", f"={address}") for flag in flags]
    exporter = shutil.copy(require("prometheus-node-exporter"), node)
    with serving(*loop, **loop_options), serving(exporter, *flags, **exporter_options):
        wait_for(
            lambda: 'tpagent_processes{job_id="train"} 2' in fetch(address, "/metrics"), "the job's metrics"
        )
        wait_for(lambda: not old.exists(), "the old pod's folder to go")
    assert (traces / "research_train-0").exists()


def test_the_cronjob_makes_a_dashboard(node, tree):
    built = build(FOLDER / "nightly")
    pod = Pod(pod_of(built["CronJob"]), node, tree).initialise()
    [(name, workloads)] = built["ConfigMap"]["data"].items()
    step = shlex.join(program(node / "step", launches(matmul=(5, 1000))))
    (pod.volumes["config"] / name).write_text(workloads.replace("python train.py", step))
    command, options = pod.prepare(pod.spec["containers"][0])
    # As this user, who can read the fake libraries, and with nothing of ours on PATH.
    run(*command, cwd="/", env=options["env"] | {"PATH": "/usr/bin:/bin"})
    assert counts(pod.volumes["results"] / "history") == {"matmul": 5}
    assert (pod.volumes["results"] / "dashboard.html").exists()


def test_the_other_component_differs_only_in_its_mode(tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    listing = tmp_path / "example" / "kustomization.yaml"
    listing.write_text(listing.read_text().replace("../agent", "../agent-every"))
    pods = [pod_of(build(folder / "example")["Job"]) for folder in (FOLDER, tmp_path)]
    budget, every = (pod["containers"][0].pop("env") for pod in pods)
    assert pods[0] == pods[1]
    assert [entry for entry in every if entry not in budget] == [
        {"name": "TPAGENT_DEFAULT_EVERY", "value": "10m"}
    ]
    assert [entry for entry in every if entry in budget] == [
        e for e in budget if e["name"] != "TPAGENT_DEFAULT_BUDGET"
    ]


@pytest.mark.parametrize(
    ("component", "own", "budget", "every_ns"),
    [
        ("agent", {}, 0.005, 0),
        ("agent", {"TPAGENT_BUDGET": "2%"}, 0.02, 0),
        ("agent-every", {}, 0, 600 * 10**9),
        ("agent-every", {"TPAGENT_BUDGET": "2%"}, 0.02, 0),
        ("agent-every", {"TPAGENT_EVERY": "1h"}, 0, 3600 * 10**9),
    ],
)
def test_a_pods_own_mode_and_labels_win(node, tree, tmp_path, component, own, budget, every_ns):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    example = tmp_path / "example"
    (example / "kustomization.yaml").write_text(f"resources: [job.yaml]\ncomponents: [../{component}]\n")
    job = yaml.safe_load((example / "job.yaml").read_text())
    own = own | {"TPAGENT_LABELS": "workload=gpt,namespace=mine"}
    pod_of(job)["containers"][0]["env"] = [{"name": name, "value": value} for name, value in own.items()]
    (example / "job.yaml").write_text(yaml.safe_dump(job))
    pod = Pod(
        pod_of(build(example)["Job"]), node, tree, defaultdict(lambda: "a", {"metadata.name": "a"})
    ).initialise()
    command, options = pod.prepare(pod.spec["containers"][0], program(node / "step", launches(k=(5, 1000))))
    assert run(*command, **options).stderr == ""
    trace = pod.volumes["tpagent-traces"] / "a_a"
    [process] = Recording(trace).processes
    assert (process.header.budget, process.header.every_ns) == (pytest.approx(budget), every_ns)
    assert processes(trace)[0]["labels"] == {"pod": "a", "namespace": "mine", "workload": "gpt"}


def test_the_daemonset_reads_times_as_typed_and_removes_nothing_by_one_that_it_cannot(node, tree):
    daemon = Pod(pod_of(build(FOLDER / "node-metrics")["DaemonSet"]), node, tree).initialise()
    recent, old = daemon.volumes["traces"] / "a_recent", daemon.volumes["traces"] / "b_old"
    for folder, hours in ((recent, 11), (old, 13)):
        folder.mkdir()
        os.utime(folder, (0, folder.stat().st_mtime - hours * 3600))
    if os.geteuid() == 0:
        os.chown(old, 65532, 65532)
    loop, options = daemon.prepare(daemon.spec["containers"][0])
    options["env"]["KEEP_DAYS"] = "a while"
    assert "KEEP_DAYS takes a time" in run("timeout", "60", *loop, status=2, **options).stderr
    assert old.exists()
    options["env"]["KEEP_DAYS"] = "12hr"
    with serving(*loop, **options):
        wait_for(lambda: not old.exists(), "the old pod's folder to go")
    assert recent.exists()
