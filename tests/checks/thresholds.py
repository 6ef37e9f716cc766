"""Confirms that each threshold in thresholds.txt has a test that fails without it.

    python tests/checks/thresholds.py [WORD...]

For each row that has one of the words, or for all, this builds the command with the row's value in a scratch
folder and runs the row's test. The checkout is not changed. The exit code is 1 if a test still passes.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TABLE = Path(__file__).with_suffix(".txt")
SOURCES = ("common", "converters", "deploy", "proto", "python")
NO_THRESHOLD = "-"
TESTS_FAILED = 1
# A macro or an enum's member whose value begins with a number.
CONSTANT = re.compile(
    r"(?:^#define |^ +|enum \{ )(?P<name>[A-Z][A-Z0-9_]*)(?: =)? (?P<value>\(?-?\.?\d[^,}\n]*)", re.MULTILINE
)


class Row(NamedTuple):
    # Within converters/.
    file: str
    constant: str
    value: str
    # Within tests/, as pytest names it. Of a constant that is no threshold, the reason.
    test: str


def read_table() -> list[Row]:
    lines = TABLE.read_text().splitlines()
    return [Row(*line.split(maxsplit=3)) for line in lines if line and not line.startswith("#")]


def constants(source: str) -> list[str]:
    return [match["name"] for match in CONSTANT.finditer(source)]


def mutated(source: str, row: Row) -> str:
    [match] = (match for match in CONSTANT.finditer(source) if match["name"] == row.constant)
    return source[: match.start("value")] + row.value + source[match.end("value") :]


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)


def build_and_test(build: Path, tests: list[str]) -> subprocess.CompletedProcess[str]:
    run("cmake", "--build", build, "--target", "tpagent")
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "--tb=line", "-p", "no:cacheprovider", *tests],
        cwd=ROOT / "tests",
        env=os.environ | {"TPAGENT_TEST_BUILD": str(build)},
        capture_output=True,
        text=True,
        check=False,
    )


def check(rows: list[Row], scratch: Path) -> int:
    """Returns how many of the rows' tests did not fail."""
    build = scratch / "build"
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, scratch / folder)
    shutil.copy(ROOT / "CMakeLists.txt", scratch)
    options = ["-GNinja", "-DTPAGENT_BUILD_AGENT=OFF", "-DTPAGENT_BUILD_TESTS=OFF"]
    if shutil.which("ccache"):
        options.append("-DCMAKE_C_COMPILER_LAUNCHER=ccache")
        os.environ.update(CCACHE_BASEDIR=str(scratch), CCACHE_NOHASHDIR="1")
    run("cmake", "-S", scratch, "-B", build, *options)
    unchanged = build_and_test(build, sorted({row.test for row in rows}))
    if unchanged.returncode:
        sys.exit(f"The tests must pass as the code stands:\n{unchanged.stdout}{unchanged.stderr}")
    missed = 0
    for row in rows:
        path = scratch / "converters" / row.file
        source = path.read_text()
        path.write_text(mutated(source, row))
        result = build_and_test(build, [row.test])
        path.write_text(source)
        missed += result.returncode != TESTS_FAILED
        # The reason shows whether the value only made the command crash.
        reason = next((line[1:].strip() for line in result.stdout.splitlines() if line.startswith("E ")), "")
        outcome = f"fails: {reason[:60]}" if result.returncode == TESTS_FAILED else f"MISSED by {row.test}"
        print(f"{row.constant} = {row.value} {outcome}", flush=True)
    return missed


def main() -> int:
    words = sys.argv[1:] or [""]
    rows = [row for row in read_table() if row.value != NO_THRESHOLD]
    rows = [row for row in rows if any(word in f"{row.file} {row.constant}" for word in words)]
    if not rows:
        sys.exit(f"No threshold's file or name has {' or '.join(words)}.")
    with tempfile.TemporaryDirectory() as scratch:
        missed = check(rows, Path(scratch))
    print(f"{len({row[:2] for row in rows})} thresholds, {len(rows)} values, {missed} missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
