"""A full, slow, read-only or vanished folder, the disk cap, and privacy in a shared folder."""

import errno
import os
import random
import shutil
import stat
import subprocess

import pytest
from agent_harness import (
    ANY,
    Outcome,
    arguments_of,
    range_path,
    tag_of,
    tpagent,
    tritonparse_events,
    wait_for,
    write_cubin,
)

from support import fake
from support.recording import Recording, frames

# Its names and arguments compress badly, so that the trace grows fast.
BULK = "repeat 500; push r$i*{n}; launch k ns=100+$i*{n} tag=$i*2654435761*{n}; pop; end; sync; sleep 120"


def folder_bytes(folder):
    total = 0
    for root, _, names in os.walk(folder):
        for name in names:
            try:
                total += os.stat(os.path.join(root, name)).st_size
            except FileNotFoundError:
                continue
    return total


def test_a_folder_that_cannot_be_made_gets_one_warning(record, tmp_path):
    (tmp_path / "file").touch()
    script = "repeat 4; launch k; sleep 250; end; sync; echo unharmed"
    trace = record(script, tmp_path / "file" / "trace", warnings=1, output=["unharmed"])
    assert str(trace.folder) in trace.warnings[0]
    assert os.strerror(errno.ENOTDIR) in trace.warnings[0]


@pytest.mark.parametrize("error", [errno.ENOSPC, errno.EROFS, errno.EACCES], ids=errno.errorcode.get)
@pytest.mark.parametrize("before", [0, 10])
def test_recording_resumes_after_the_disk_fails(start, error, before):
    session = start(f"plugin faults; init; repeat {before}; launch early; end; sync")
    session.await_runs(before)
    session.send(f"call faults disk_error {error}; push r; repeat 4; launch k count=25; sync; sleep 250; end")
    trace = session.finish("call faults disk_error 0; sleep 1500; launch k count=7 tag=9; sync", warnings=1)
    assert os.strerror(error) in trace.warnings[0]
    assert trace.runs_accounted_for() == before + 107
    assert [(tag_of(run), range_path(run.launch.range)) for run in trace.runs[-7:]] == [(9, ["r"])] * 7


def test_a_disk_that_hangs_never_blocks_a_launch_or_a_load(start):
    one = "module m text=$i; kernel f module=m; push r$i; launch f count=10; pop; unload-module m"
    session = start(f"plugin faults; call faults disk_delay 600000; repeat 2000; {one}; end; sync")
    session.send("call faults print_calls; call faults disk_delay 0")
    session.await_idle()
    trace = session.finish(warnings=ANY)
    assert trace.figure("own_disk_calls") == 0
    assert trace.runs_accounted_for() == 20_000


def test_a_slow_disk_loses_nothing(record):
    trace = record(
        "plugin faults; call faults disk_delay 100; repeat 10; launch k count=100; sleep 100; end; sync"
    )
    assert trace.complete_report()["executions"] == 1000


@pytest.mark.parametrize("victim", ["folder", "segment"])
def test_recording_resumes_after_its_files_vanish(start, tmp_path, victim):
    cubin = write_cubin(tmp_path / "k.cubin", b"module {}")
    session = start(f"module m path={cubin}; kernel k module=m; launch k count=10; sync")
    session.await_runs(10)
    if victim == "folder":
        session.folder.rename(tmp_path / "doomed")
        shutil.rmtree(tmp_path / "doomed")
    else:
        next(session.folder.glob("*.tpt")).unlink()
    trace = session.finish("launch k; sync; sleep 1500; launch k count=5 tag=3; sync", warnings=ANY)
    assert len(trace.warnings) <= 1
    assert [(run.launch.site.kernel.name, tag_of(run)) for run in trace.runs[-5:]] == [("k", 3)] * 5
    assert trace.runs_accounted_for() == 16


def test_the_cap_holds_and_what_remains_is_readable_alone(start, tmp_path):
    cap = 64 << 10
    capture = "push epoch; capture g stream=s; launch in_graph stream=s ns=77 tag=5; end; instantiate e g"
    session = start(capture, TPAGENT_MAX_DISK="64K")
    for n in range(1, 25):
        session.send(BULK.format(n=n))
        assert folder_bytes(session.folder) <= cap
    trace = session.finish("replay e; sync; get runs", warnings=ANY)
    assert cap / 4 < folder_bytes(trace.folder) <= cap
    assert trace.totals.rotated_runs > 0
    assert trace.runs_accounted_for() == trace.figure("runs")
    assert (arguments_of(trace.runs[-1]), range_path(trace.runs[-1].node.range)) == ((77, 5), ["epoch"])
    for segment in trace.folder.glob("*.tpt"):
        (tmp_path / segment.stem).mkdir()
        shutil.copy(segment, tmp_path / segment.stem)
        for run in Recording(tmp_path / segment.stem).runs:
            assert arguments_of(run)[0] == run.duration_ns
            assert range_path(run.origin.range)[0] == "epoch"


def test_one_burst_larger_than_the_cap_does_not_exceed_it(record):
    trace = record(
        "repeat 30000; launch k ns=1 tag=$i*$i*2654435761; end; sync", warnings=ANY, TPAGENT_MAX_DISK="64K"
    )
    assert folder_bytes(trace.folder) <= 64 << 10
    assert trace.runs_accounted_for() == 30_000


def test_blobs_count_against_the_cap(record, tmp_path):
    for i in range(20):
        write_cubin(tmp_path / f"k{i}.cubin", random.Random(i).randbytes(10_000))
    script = "repeat 20; module m path=k$i.cubin; kernel k module=m; launch k; end; sync"
    trace = record(script, warnings=ANY, TPAGENT_MAX_DISK="100K")
    assert folder_bytes(trace.folder) <= 100 << 10
    files = [
        file for event in trace.module_events for file in event.module.files if file.name.endswith(".ttir")
    ]
    assert len(files) == 20
    assert all((trace.folder / "blobs" / file.blob).is_file() if file.blob else file.note for file in files)
    assert trace.totals.lost_blobs >= sum(not file.blob for file in files) > 0


def test_a_trace_can_be_read_while_it_is_written(start):
    session = start("threads 1 detach=1; during 60000; launch k count=20; sleep 1; end; end")
    wait_for(lambda: any(next(frames(path), None) for path in session.folder.glob("*.tpt")), "a frame")
    counts = []

    def has_grown_twice():
        report = Recording(session.folder).report()
        assert report["dropped"] == 0
        counts.append(report["executions"])
        return len(set(counts)) > 3

    wait_for(has_grown_twice, "the trace to grow")
    assert counts == sorted(counts)


@pytest.mark.plain_build
def test_hundreds_of_processes_share_one_folder(tmp_path):
    cubin = write_cubin(tmp_path / "k.cubin", b"module {}")
    (tmp_path / "script").write_text(f"module m path={cubin}\nkernel k module=m\nlaunch k count=3\nsync\n")
    folder = tmp_path / "deep" / "trace"
    environment = fake.environment(folder, {"TPAGENT_RUN": "one"})
    for _ in range(8):
        command = [fake.PROGRAM, tmp_path / "script"]
        batch = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) for _ in range(25)]
        assert [(process.communicate()[1], process.returncode) for process in batch] == [(b"", 0)] * 25
    report = Recording(folder).complete_report()
    assert (report["processes"], report["executions"]) == (200, 600)
    assert len(list((folder / "blobs").iterdir())) == 1


@pytest.mark.parametrize(("setting", "mask"), [(None, 0o077), ("027", 0o027)])
def test_files_are_private_unless_asked_otherwise(tmp_path, setting, mask):
    cubin = write_cubin(tmp_path / "k.cubin", b"module {}")
    folder = tmp_path / "trace"
    environment = fake.environment(folder, {"TPAGENT_UMASK": setting})
    subprocess.run(
        [fake.PROGRAM], input=f"module m path={cubin}".encode(), env=environment, umask=0, check=True
    )
    paths = [folder, *folder.rglob("*")]
    assert len(paths) == 4
    for path in paths:
        assert stat.S_IMODE(path.stat().st_mode) == (0o777 if path.is_dir() else 0o666) & ~mask, path


@pytest.mark.parametrize("link", ["blobs", "blob", "segment"])
def test_links_in_the_folder_are_not_followed(start, record, tmp_path, link):
    load = f"module m path={write_cubin(tmp_path / 'k.cubin', b'module {}')}"
    folder, outside = tmp_path / "shared", tmp_path / "outside"
    folder.mkdir()
    outside.mkdir()
    (outside / "file").write_text("untouched")
    if link == "blobs":
        (folder / "blobs").symlink_to(outside)
    elif link == "blob":
        (folder / "blobs").mkdir()
        for blob in (record(load).folder / "blobs").iterdir():
            (folder / "blobs" / blob.name).symlink_to(outside / "file")
    session = start(f"{load}; launch k; sync", folder)
    session.await_runs(1)
    if link == "segment":
        (tmp_path / "link").symlink_to(outside / "file")
        (tmp_path / "link").rename(next(folder.glob("*.tpt")))
    session.finish("launch k; sync; sleep 500", warnings=ANY)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"file": "untouched"}


def test_only_allowlisted_variables_are_kept(tmp_path):
    (tmp_path / "token-in-an-argument").write_text("launch k\nsync\n")
    variables = {
        "CUDA_VISIBLE_DEVICES": "0,1",
        "HF_TOKEN": "token-1",
        "TRITON_TOKEN": "token-2",
        "CUDA_TOKEN": "token-3",
    }
    command = [fake.PROGRAM, tmp_path / "token-in-an-argument"]
    result = subprocess.run(
        command, env=fake.environment(tmp_path / "t", variables), capture_output=True, text=True
    )
    trace = Outcome(tmp_path / "t", result).expect()
    assert {pair.key: pair.value for pair in trace.process.header.environment}[
        "CUDA_VISIBLE_DEVICES"
    ] == "0,1"
    assert not any(b"token-" in frame for path in trace.folder.glob("*.tpt") for frame in frames(path))


@pytest.mark.skipif(os.geteuid() != 0, reason="gives a folder to another user, which takes root")
def test_another_users_blobs_block_nobody(record, tmp_path):
    theirs = tmp_path / "shared" / "blobs"
    theirs.mkdir(0o700, parents=True)
    os.chown(theirs, 1, 1)
    cubin = write_cubin(tmp_path / "k.cubin", b"module {}")
    trace = record(f"module m path={cubin}; kernel k module=m; launch k; sync", theirs.parent)
    assert (trace.totals.lost_blobs, list(theirs.iterdir())) == (0, [])
    assert "warning" not in tpagent("report", trace.folder).stderr
    (compilation,) = tritonparse_events(trace.folder)["compilation"]
    assert "module {}" in compilation["payload"]["file_content"].values()
