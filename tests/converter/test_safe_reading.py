"""Damaged, foreign and oversized input costs only that part, with a warning or the cause."""

import json
import os
import random
import resource
import shutil
import struct
import subprocess

import pytest
from converting import STACK, Dump, Export, only_line, strict_json

from support import TPAGENT, sanitizers
from support.analysis import measured
from support.command import tpagent
from support.large_traces import write_large
from support.oversized import BEYOND_LIMITS, write_beyond
from support.traces import FILE_HEADER, FRAME_MARKER, frame_offsets

FRAMES, RUNS_PER_FRAME = 5, 20
RUNS = FRAMES * RUNS_PER_FRAME
# Sanitizers reserve terabytes of address space.
MEMORY_CAP = None if sanitizers() else {resource.RLIMIT_AS: 1 << 30}


@pytest.fixture
def segment(trace):
    """Each run lasts its own number of nanoseconds. The last frame holds only the end."""
    with trace.process() as process:
        kernel = process.triton_kernel("add")
        for number in range(RUNS):
            process.launch(kernel, number, stack=STACK)
            if number % RUNS_PER_FRAME == RUNS_PER_FRAME - 1:
                process.flush()
    return process.segments[0]


def durations(dump):
    return [run["duration_ns"] for run in dump.runs]


def assert_no_silent_change(segment):
    result = tpagent("dump", segment.parent, status=None)
    assert result.returncode in (0, 1) and result.stderr.startswith("tpagent: ")
    lines = [strict_json(line) for line in result.stdout.splitlines()]
    found = [line["duration_ns"] for line in lines if line["type"] == "execution"]
    assert found == sorted(set(found) & set(range(RUNS)))
    return found


def test_any_cut_keeps_the_whole_frames_before_it(segment):
    content, offsets = segment.read_bytes(), frame_offsets(segment)
    cuts = {0, 5, *(offset + shift for offset in offsets[:-1] for shift in (-1, 0, 1, 16, 17))}
    for cut in sorted(cuts):
        segment.write_bytes(content[:cut])
        whole = sum(end <= cut for end in offsets[1:])
        assert len(assert_no_silent_change(segment)) == whole * RUNS_PER_FRAME


def test_any_flipped_bit_costs_at_most_its_frame(segment):
    content, offsets = segment.read_bytes(), frame_offsets(segment)
    chance = random.Random(1)
    for at in [*range(12), *range(offsets[2], offsets[2] + 16), *chance.sample(range(len(content)), 30)]:
        flipped = bytearray(content)
        flipped[at] ^= 1 << chance.randrange(8)
        segment.write_bytes(flipped)
        found = assert_no_silent_change(segment)
        assert len(found) == (0 if at < offsets[1] else RUNS if at >= offsets[-2] else RUNS - RUNS_PER_FRAME)


def test_the_runs_of_a_damaged_frame_count_as_dropped(segment):
    content, offsets = segment.read_bytes(), frame_offsets(segment)
    segment.write_bytes(content[: offsets[2] + 30] + bytes(50_000) + content[offsets[3] :])
    dump = Dump(segment)
    assert (dump.ends[0]["executions"], dump.ends[0]["dropped"]) == (RUNS - RUNS_PER_FRAME, RUNS_PER_FRAME)
    assert f"{segment}: a frame is damaged at byte {offsets[2]}" in dump.stderr


def test_a_repeated_frame_adds_no_runs(segment):
    content, offsets = segment.read_bytes(), frame_offsets(segment)
    segment.write_bytes(content[: offsets[3]] + content[offsets[1] :])
    dump = Dump(segment)
    assert durations(dump) == list(range(RUNS)) and "repeated" in dump.stderr


def test_a_lost_dictionary_gives_no_wrong_context(trace):
    with trace.process() as process:
        old, new = process.kernel("old"), process.kernel("new")
        process.launch(old)
        process.flush()
        for _ in range(2):
            process.launch(old, stack=STACK)
            process.launch(new)
            process.flush()
    segment = process.segments[0]
    content, offsets = segment.read_bytes(), frame_offsets(segment)
    segment.write_bytes(content[: offsets[1]] + content[offsets[2] :])
    dump = Dump(segment)
    assert dump.names == ["old", "old"] and "python_stack" not in dump.runs[1]["launch"]
    assert dump.ends[0]["dropped"] == 3 and "dictionary entries are missing" in dump.stderr


def test_a_damaged_first_frame_spares_the_other_segments(trace):
    with trace.process() as process:
        kernel = process.kernel("k")
        process.launch(kernel, 1)
        process.rotate()
        process.flush()
        process.launch(kernel, 2)
    content = bytearray(process.segments[1].read_bytes())
    content[40] ^= 1
    process.segments[1].write_bytes(content)
    dump = Dump(trace.folder)
    assert durations(dump) == [1, 2] and dump.ends[0]["clean"] and "damaged" in dump.stderr


def test_a_half_copied_twin_changes_nothing(segment):
    (segment.parent / "copy.tpt").write_bytes(segment.read_bytes()[: frame_offsets(segment)[2]])
    dump = Dump(segment.parent)
    assert durations(dump) == list(range(RUNS)) and "copy.tpt: it is a shorter copy" in dump.stderr


def test_stray_files_pipes_and_links_are_skipped_by_name(segment, tmp_path):
    folder = segment.parent
    (folder / "notes.txt").write_text("hello")
    (folder / "junk.tpt").write_text("not a segment at all")
    (folder / ".hidden").write_text("")
    os.mkfifo(folder / "pipe.tpt")
    (folder / "loop").symlink_to(folder)
    outside = write_large(tmp_path / "outside", 10, kernels=2)
    (folder / "link.tpt").symlink_to(outside.segments[0])
    dump = Dump(folder, "--run", "all")
    assert durations(dump) == list(range(RUNS))
    assert all(name in dump.stderr for name in ("notes.txt", "junk.tpt", "pipe.tpt", "loop", "link.tpt"))
    assert ".hidden" not in dump.stderr


def test_a_trace_that_is_being_written_reads_consistently(trace):
    process = trace.process()
    kernel = process.kernel("k")
    process.flush()
    for _ in range(5):
        reader = subprocess.Popen(
            [TPAGENT, "dump", trace.folder, "-o", trace.folder / ".dump"], stderr=subprocess.DEVNULL
        )
        while reader.poll() is None:
            process.launch(kernel)
            process.rotate() if process.totals["runs"] % 500 == 0 else process.flush()
        end = strict_json((trace.folder / ".dump").read_text().splitlines()[-1])
        assert (reader.returncode, end["dropped"], end["executions"]) == (0, 0, end["totals"]["runs"])


@pytest.mark.parametrize("harm", ["missing", "flipped", "link", "linked folder", "path"])
def test_a_bad_blob_costs_only_its_content(trace, tmp_path, harm):
    with trace.process() as process:
        kernel = process.triton_kernel("add", files={"add.ttir": "secret", "add.ptx": "kept"})
        file = kernel["module"]["files"][0]
        blob = trace.folder / "blobs" / file["blob"]
        outside = shutil.copytree(blob.parent, tmp_path / "outside")
        if harm == "path":
            process.frame["dictionary"]["modules"][0]["files"][0]["blob"] = f"../../outside/{blob.name}"
        process.launch(kernel)
    if harm == "flipped":
        shutil.copy(trace.folder / "blobs" / trace.file("other", "Secret")["blob"], blob)
    elif harm == "linked folder":
        shutil.rmtree(blob.parent)
        blob.parent.symlink_to(outside)
    elif harm != "path":
        blob.unlink()
    if harm == "link":
        blob.symlink_to(outside / blob.name)
    export = Export(trace.folder)
    contents = export.payloads["add"]["file_content"]
    assert contents["add.ttir"].startswith("<error reading file") and "cannot read add.ttir" in export.stderr
    assert (contents["add.ptx"] == "kept") == (harm != "linked folder") and len(export.launches) == 1


def test_no_name_in_a_trace_writes_outside_the_export(trace, tmp_path):
    climb = "../../../escaped"
    with trace.process(host=climb, user=climb, process="p") as process:
        sources = {f"{climb}.py": "a", f"/{climb}/x.py": "b", "..": "c", "/" + "n" * 300: "d"}
        process.launch(process.triton_kernel(climb, source_files=sources))
    logs = tmp_path / "deep" / "er" / "logs"
    assert len(Export(trace.folder, folder=logs).launches) == 1
    written = [path for path in tmp_path.rglob("*") if path.is_file() and trace.folder not in path.parents]
    assert len(written) == 3 and all(logs in path.parents for path in written)


def test_a_failed_export_leaves_the_earlier_one_whole(segment):
    def contents():
        return {path: path.read_bytes() for path in logs.rglob("*") if path.is_file()}

    logs = Export(segment.parent, "--launches", "1").folder
    before = contents()
    result = tpagent("export", segment, "-o", logs, "--all", status=1, limits={resource.RLIMIT_FSIZE: 20_000})
    assert "File too large" in only_line(result)
    assert contents() == before


@pytest.mark.parametrize("limit", BEYOND_LIMITS)
def test_input_beyond_a_limit_is_refused(trace, limit):
    write_beyond(trace, limit)
    result = tpagent("report", trace.folder, "--json", limits=MEMORY_CAP)
    assert limit in result.stderr
    assert [kernel["name"] for kernel in json.loads(result.stdout)["kernels"]] == ["k"]


def test_a_file_of_false_markers_does_not_hang(segment):
    false_frame = FRAME_MARKER + struct.pack("<III", 2 << 20, 1, 0)
    segment.write_bytes(segment.read_bytes() + false_frame * 2**18)
    assert durations(Dump(segment)) == list(range(RUNS))


def test_a_name_that_expands_exponentially_stays_mangled(trace):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    with trace.process() as process:
        process.launch(process.kernel(symbol))
    assert Dump(trace.folder, limits=MEMORY_CAP).names == [symbol]


@pytest.mark.plain_build
def test_eight_times_the_runs_take_no_more_memory(tmp_path):
    # glibc otherwise moves this threshold as threads free memory, and the peak with it.
    peaks, steady_malloc = [], {"MALLOC_MMAP_THRESHOLD_": 1 << 17}
    # Even the smaller has more launches and steps than a report keeps in memory. A full sample of steps is
    # halved, so the two samples are equally large.
    for runs in (2_200_000, 17_600_000):
        folder = write_large(tmp_path / str(runs), runs, kernels=1).trace.folder
        commands = (["report", folder], ["export", folder, "-o", tmp_path / "logs"])
        peaks.append([measured(*command, env=steady_malloc)["peak_mb"] for command in commands])
    assert all(large <= small + 3 for small, large in zip(*peaks, strict=True)), peaks


@pytest.mark.parametrize("command", [["dump"], ["report"], ["export", "-o", "logs"]])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "No such file or directory"),
        ({}, "is empty"),
        ({"photo.jpg": b"\xff\xd8"}, "is not a trace folder"),
        ({"a.1.x.0.tpt": b"foreign bytes, and more of them"}, "not a tpagent file"),
        ({"a.1.x.0.tpt": FILE_HEADER[:8] + struct.pack("<I", 2)}, "format version 2 is newer"),
    ],
)
def test_an_unreadable_folder_gets_one_line_with_the_cause(tmp_path, command, files, cause):
    folder = tmp_path / "in\nput"
    if files is not None:
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
    assert cause in only_line(tpagent(*command, folder, status=1, cwd=tmp_path))
    assert not (tmp_path / "logs").exists()
