"""A real slurmctld and two slurmd, run unprivileged in namespaces whose only network is loopback."""

import os
import shutil
import signal
import subprocess

from deployment import require, wait_for

NODES = ("node1", "node2")
USER, USER_ID = "daemon", 1

# Slurm resolves with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
# PyTorch would wait for a name server.
PREPARE_NAMESPACES = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo
python3 -c 'import socket; socket.sethostname("localhost")'
echo "hosts: files" >nsswitch.conf
mount --bind nsswitch.conf /etc/nsswitch.conf
echo up
while read -r disk; do
    mount -t tmpfs -o size=64k small "$disk"
    echo mounted
done
"""

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
ReturnToService=2
KillWait=10
TaskProlog={hooks}/task-prolog
TaskEpilog={hooks}/task-epilog
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=4
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


class Cluster:
    def __init__(self, folder, tree):
        self.folder = folder
        # Debian's packages call the daemons NAME-wlm until they are installed.
        names = ("slurmctld", "slurmd", "slurmstepd", "munged", "srun")
        self.programs = {name: shutil.which(f"{name}-wlm") or require(name) for name in names}
        self.environment = {
            **os.environ,
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{tree / 'bin'}:{os.environ['PATH']}",
            "HOME": str(folder),
        }
        hooks = tree / "share" / "tpagent" / "slurm"
        (folder / "slurm.conf").write_text(CONFIGURATION.format(user=USER, folder=folder, hooks=hooks))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        self.daemons = []
        # The first process of a pid namespace takes all the others with it when it ends.
        self.holder = subprocess.Popen(
            ["unshare", f"--map-user={USER_ID}", f"--map-group={USER_ID}", "--keep-caps", "--net", "--uts"]
            + ["--pid", "--mount-proc", "--kill-child", "bash", "-ec", PREPARE_NAMESPACES],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=folder,
        )
        assert self.holder.stdout.readline() == b"up\n", "this user may not make namespaces"

    def start(self):
        options = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        paths = [f"--{option}={self.folder}/munge.{ending}" for option, ending in options.items()]
        self.daemons.append(self.spawn(self.programs["munged"], "--foreground", "--force", *paths))
        wait_for((self.folder / "munge.socket").exists, "munged")
        self.daemons.append(self.spawn(self.programs["slurmctld"], "-D"))
        for node in NODES:
            self.start_node(node)
        self.wait_until_idle()

    def start_node(self, node):
        self.daemons.append(
            self.spawn(self.programs["slurmd"], "-Dc", "-N", node, "-d", self.programs["slurmstepd"])
        )

    def stop(self):
        self.holder.stdin.close()
        for process in [*self.daemons, self.holder]:
            process.wait(timeout=30)

    def mount_small_disk(self, folder):
        self.holder.stdin.write(f"{folder}\n".encode())
        assert self.holder.stdout.readline() == b"mounted\n"

    def inside(self, command):
        spaces = f"/proc/{self.holder.pid}/ns"
        joined = [f"--{space}={spaces}/{space}" for space in ("user", "net", "uts")]
        joined += [f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        return [
            "nsenter",
            "--preserve-credentials",
            *joined,
            "env",
            "-C",
            str(self.folder),
            *map(str, command),
        ]

    def spawn(self, *command, env=None):
        with (self.folder / "output.log").open("a") as log:
            return subprocess.Popen(
                self.inside(command),
                env={**self.environment, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def run(self, *command, env=None, check=True):
        result = subprocess.run(
            self.inside(command),
            env={**self.environment, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def node_states(self):
        return self.run("sinfo", "--Node", "--noheader", "--format=%t", check=False).stdout.split()

    def wait_until_idle(self):
        wait_for(lambda: self.node_states() == ["idle"] * len(NODES), "idle nodes")

    def kill_node(self, node):
        """Ends the node's slurmd, step daemons and tasks at once, as a power cut would."""
        slurmd = int((self.folder / f"{node}.pid").read_text())
        listing = self.run("ps", "-eo", "pid=,ppid=").stdout
        parents = dict(map(int, line.split()) for line in listing.splitlines())
        marker = f"SLURMD_NODENAME={node}"
        found = self.run("sh", "-c", f"grep -lzx {marker} /proc/[0-9]*/environ", check=False).stdout.split()
        tasks = {int(path.split("/")[2]) for path in found}
        step_daemons = {parents[task] for task in tasks if task in parents} - tasks - {0, 1}

        def depth(pid):
            return 1 + depth(parents[pid]) if pid in parents else 0

        # Signals go out one by one, and a parent that saw its child die would still deliver the summary.
        parents_first = sorted(step_daemons | tasks, key=depth)
        self.run("kill", f"-{signal.SIGKILL:d}", slurmd, *parents_first, check=False)
