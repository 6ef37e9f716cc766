"""tidy.py BUILD CACHE: runs clang-tidy on each C file of a finished build, unless it has passed as it is.

A file takes seconds, so a pass is remembered in CACHE under a hash of all that it depended on: the file and
every header, its flags, the configuration and clang-tidy's version. The checkout's own path is left out.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIDY = ["clang-tidy", "--quiet"]
TIDY += [f"--extra-arg=-Wno-{name}" for name in ("unknown-warning-option", "ignored-optimization-argument")]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def inputs_by_object(build: Path) -> dict[str, list[Path]]:
    """What the compiler read for each object file, as Ninja noted it."""
    blocks = [block.splitlines() for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n")]
    return {
        lines[0].partition(": #deps")[0]: [build / line.strip() for line in lines[1:]]
        for lines in blocks
        if lines
    }


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def main(build: Path, cache: Path) -> int:
    inputs, version = inputs_by_object(build), output_of("clang-tidy", "--version").split("Host CPU")[0]
    facts: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if build not in file.parents:
            configurations = [path for folder in file.parents for path in folder.glob(".clang-tidy")]
            read = inputs[entry["command"].rpartition(" -o ")[2].split()[0]] + configurations
            facts.setdefault(file, [version, *TIDY]).append(entry["command"].replace(str(ROOT), ""))
            facts[file] += map(digest, read)
    stamps = {file: cache / hashlib.sha256(repr(facts[file]).encode()).hexdigest() for file in facts}
    changed = [file for file in sorted(facts) if not stamps[file].exists()]

    def passes(file: Path) -> bool:
        result = subprocess.run([*TIDY, "-p", build, file], capture_output=True, text=True)
        if result.returncode:
            print(result.stdout + result.stderr, flush=True)
        else:
            stamps[file].touch()
        return result.returncode == 0

    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(passes, changed)).count(False)
    print(f"clang-tidy: {failed} of {len(facts)} files failed; {len(facts) - len(changed)} had passed before")
    return 1 if failed or not facts else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
