"""Helpers that the tests share, and where they find the checkout and the build under test."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TPAGENT_TEST_BUILD") or ROOT / "build").resolve()
TPAGENT = BUILD / "tpagent"
AGENT = BUILD / "libtpagent.so"
SAMPLE = ROOT / "tests" / "data" / "sample"
LLAMA = SAMPLE.parent / "llama"
HISTORY = ROOT / "tests" / "data" / "history"


def sanitizers() -> str:
    """The build's value of -fsanitize=, such as "address,undefined". Empty for a plain build."""
    cache = BUILD / "CMakeCache.txt"
    lines = cache.read_text().splitlines() if cache.exists() else []
    return next((line.partition("=")[2] for line in lines if line.startswith("TPAGENT_SANITIZE:")), "")
