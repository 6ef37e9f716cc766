"""A short, seeded run of each fuzzer. long_run.py makes the long one."""

import subprocess

import pytest
from fuzz_seeds import FUZZERS, write_seeds

from support import BUILD, TPAGENT

ROUNDS = {"reader": 300, "summary": 300}


@pytest.mark.parametrize("fuzzer", FUZZERS)
def test_survives_seeded_mutations(fuzzer, tmp_path):
    program = BUILD / "tests" / "fuzz" / f"{fuzzer}_fuzzer"
    command = [program, "1", str(ROUNDS.get(fuzzer, 5000)), *write_seeds(fuzzer, tmp_path, TPAGENT)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", timeout=300)
    assert result.returncode == 0, f"the input is {tmp_path / 'last-input'}\n{result.stderr}"
