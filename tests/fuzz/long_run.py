"""Builds the fuzzers with clang's libFuzzer, AddressSanitizer and UBSan, and runs each for a while.

An input that fails is saved under tests/fuzz/findings/, where test_fuzzers.py replays it from then on.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fuzz_seeds import FINDINGS, FUZZERS, write_seeds

from support import ROOT


def build(folder):
    settings = ["CMAKE_C_COMPILER=clang", "CMAKE_C_FLAGS=-fsanitize=fuzzer-no-link", "TPAGENT_LIBFUZZER=ON"]
    settings += ["TPAGENT_SANITIZE=address,undefined", "TPAGENT_BUILD_AGENT=OFF"]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *(f"-D{s}" for s in settings)], check=True
    )
    subprocess.run(["cmake", "--build", folder, "--target", "fuzzers", "tpagent"], check=True)


def fuzz(fuzzer, build_folder, seconds):
    findings = FINDINGS / fuzzer
    with tempfile.TemporaryDirectory() as scratch:
        write_seeds(fuzzer, Path(scratch), build_folder / "tpagent")
        limits = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=16384", "-print_final_stats=1"]
        command = [build_folder / "tests" / "fuzz" / f"{fuzzer}_fuzzer", "seeds", *limits]
        result = subprocess.run(command, cwd=scratch, stderr=subprocess.PIPE, errors="replace")
        for kind in ("crash", "leak", "timeout", "oom"):
            for finding in Path(scratch).glob(f"{kind}-*"):
                findings.mkdir(parents=True, exist_ok=True)
                (findings / finding.name[:20]).write_bytes(finding.read_bytes())
    lines = result.stderr.splitlines()
    shown = lines[-60:] if result.returncode else [line for line in lines if "DONE" in line]
    print(f"{fuzzer}: {'FAILED' if result.returncode else 'passed'}", *shown, sep="\n", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzers", nargs="*", default=FUZZERS, help=f"default: {' '.join(FUZZERS)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each fuzzer")
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "libfuzzer")
    options = parser.parse_args()
    build(options.build.resolve())
    passed = [fuzz(fuzzer, options.build.resolve(), options.seconds) for fuzzer in options.fuzzers]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
