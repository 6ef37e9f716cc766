"""Records a folder of tests/data on a GPU, under names that say nothing of this machine."""

import argparse
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import AGENT, BUILD, ROOT, SAMPLE, shapes
from support.gpu import WORKLOADS, Lab
from support.recording import FILE_HEADER_BYTES, frames, parse_frame
from support.traces import framed

HOME = Path("/tmp/example")
ALIASES = {HOME / "venv": Path(sys.prefix), HOME / "tpagent": BUILD}
IDENTITY = {
    "HOME": HOME,
    "USER": "example",
    "LOGNAME": "example",
    "SLURMD_NODENAME": "gpu-node-1",
    "PYTHONPATH": None,
}
NIGHTS = 12
# From each of these nights on, counted from 1.
PLANTED = {6: ["--tokens", "12288"], 10: ["--warps", "2"]}
LLAMA_RUNS = {"before": [], "slow-input": ["--words", "300000"], "vocabulary": ["--vocabulary", "32003"]}
PYTHON = HOME / "venv" / "bin" / "python3"
# Launches' arguments and XLA's trials would be most of a shape's recording.
COMPACT = {"TPAGENT_COLLECT": "all,-args,-ir", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}


def with_aliases() -> list[str]:
    """Returns the words to put before a command. The loader sees through symbolic links, so each process
    gets a mount namespace of its own in which the real folders also appear under HOME."""
    for alias in ALIASES:
        alias.mkdir()
    script = 'while [ "$1" != -- ]; do mount --bind "$2" "$1" || exit; shift 2; done; shift; exec "$@"'
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    words = [*unshare, "sh", "-c", script, "sh", *(path for pair in ALIASES.items() for path in pair), "--"]
    return list(map(str, words))


def prepare_home(workload: str, name: str) -> list[str]:
    """Returns the command that runs the workload."""
    shutil.copy(WORKLOADS / workload, HOME / name)
    return [*with_aliases(), str(PYTHON), str(HOME / name)]


def variables() -> dict[str, object]:
    library_path = os.environ.get("LD_LIBRARY_PATH", "")
    for alias, real in ALIASES.items():
        library_path = library_path.replace(str(real), str(alias))
    return {**IDENTITY, "LD_LIBRARY_PATH": library_path or None, "injected": HOME / "tpagent" / AGENT.name}


def record_sample(lab: Lab, out: Path) -> None:
    command = prepare_home("reference.py", "workload.py")
    program = lab.record(command, TORCHINDUCTOR_CACHE_DIR=lab.folder / "inductor", **variables())
    program.recording.complete_report()
    shutil.copytree(program.trace, out)


def record_history(lab: Lab, out: Path) -> None:
    command = prepare_home("nightly.py", "train.py")
    programs = []
    for night in range(1, NIGHTS + 1):
        command += PLANTED.get(night, [])
        labels = f"workload=train,branch=main,commit=night{night:02},work=200"
        name = f"night{night:02}"
        programs.append(lab.start(name, command, TPAGENT_LABELS=labels, TPAGENT_RUN=name, **variables()))
    # CUDA starts only in a night's turn, so the runs' times are in the order of the nights.
    for program in programs:
        program.read_line()
        program.ask()
    out.mkdir(parents=True)
    for program in programs:
        program.process.stdin.close()
    for program in programs:
        program.finish().recording.complete_report()
        lab.tpagent("summarize", program.trace, "-o", out / f"{program.name}.tps")


def record_llama(lab: Lab, out: Path) -> None:
    command = prepare_home("llama.py", "train.py")
    programs = [lab.start(name, command + options, **variables()) for name, options in LLAMA_RUNS.items()]
    for program in programs:
        program.read_line()
    for program in programs:
        print(f"{program.name}: the program's own median step is {program.ask()} ms")
        shutil.copytree(program.finish().trace, out / program.name)


def drop_libraries_source(segment: Path) -> None:
    """Their frames keep file, line and function."""
    content = segment.read_bytes()[:FILE_HEADER_BYTES]
    for frame in map(parse_frame, frames(segment)):
        for location in frame.dictionary.locations:
            if Path(location.file).parent != HOME:
                location.ClearField("source")
        content += framed(frame.SerializeToString(), level=9)
    segment.write_bytes(content)


def record_shapes(lab: Lab, out: Path) -> None:
    shutil.copytree(shapes.PROGRAMS, HOME, dirs_exist_ok=True)
    programs = shapes.record(lab, shapes.SHAPES, [*with_aliases(), PYTHON], HOME, **COMPACT, **variables())
    for program in programs:
        shutil.copytree(program.trace, out / program.name)
    for segment in out.glob("*/*.tpt"):
        drop_libraries_source(segment)


def leaks(out: Path) -> list[str]:
    private = {str(path) for path in (ROOT, Path.home(), *ALIASES.values())}
    found = []
    for path in filter(Path.is_file, sorted(out.rglob("*"))):
        if path.name == shapes.TRUTH:
            continue
        is_blob = path.parent.name == "blobs"
        content = zlib.decompress(path.read_bytes()) if is_blob else b"".join(frames(path))
        for text in private:
            if (at := content.find(text.encode())) >= 0:
                found.append(f"{path.name} holds {content[at : at + 100]!r}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    recorders = {
        "sample": record_sample,
        "history": record_history,
        "llama": record_llama,
        "shapes": record_shapes,
    }
    parser.add_argument("what", choices=recorders)
    parser.add_argument(
        "-o", "--out", type=Path, help="the folder to make (default: replace the one in tests/data)"
    )
    options = parser.parse_args()
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists")
    if HOME.exists():
        parser.error(f"{HOME} exists: another recording is under way, or it must be removed")
    out = options.out or SAMPLE.parent / options.what
    HOME.mkdir()
    try:
        with Lab(HOME) as lab:
            recorders[options.what](lab, HOME / "result")
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(HOME / "result", out)
    finally:
        shutil.rmtree(HOME)
    subprocess.run(["chmod", "-R", "a+rX", out], check=True, timeout=60)
    found = leaks(out)
    print(*found[:10], f"recorded {out}; {len(found)} paths of this machine are in it", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
